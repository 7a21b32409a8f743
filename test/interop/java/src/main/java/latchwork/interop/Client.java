package latchwork.interop;

import org.redisson.Redisson;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;

/** One Redisson client. */
final class Client {
  final RedissonClient redisson;

  Client(String yaml) throws Exception {
    redisson = Redisson.create(Config.fromYAML(yaml));
  }

  Object open(Target target) throws Exception {
    String name = target.names().get(0);
    return switch (target.kind()) {
      case "ReadLock" -> redisson.getReadWriteLock(name).readLock();
      case "WriteLock" -> redisson.getReadWriteLock(name).writeLock();
      case "MultiLock" ->
          redisson.getMultiLock(target.names().stream().map(redisson::getLock).toArray(RLock[]::new));
      // By reflection, since Redisson 3 lacks some of the factories.
      default -> RedissonClient.class.getMethod("get" + target.kind(), String.class).invoke(redisson, name);
    };
  }
}
