package bench;

import io.netty.channel.EventLoopGroup;
import io.netty.channel.nio.NioEventLoopGroup;
import java.util.List;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.redisson.Redisson;
import org.redisson.RedissonRedLock;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;
import org.redisson.client.codec.StringCodec;
import org.redisson.config.Config;
import org.redisson.config.ReadMode;

/** Redisson's cycle for each call, through its asynchronous API. */
final class Client {
  interface Body extends Supplier<CompletionStage<?>> {}

  private static final long LATCH_COUNT = 1_000_000_000;
  private static final long LEASE_SECONDS = 30;
  /** One thread for each core, where the default is 32 for each client. */
  private static final EventLoopGroup EVENT_LOOPS =
      new NioEventLoopGroup(Runtime.getRuntime().availableProcessors());

  final RedissonClient redisson;
  private final List<RedissonClient> servers;

  Client(Job.Endpoint endpoint) {
    var urls = endpoint.ports().stream().map(port -> "redis://127.0.0.1:" + port).toList();
    servers = (endpoint.cluster() ? urls.subList(0, 1) : urls).stream()
        .map(url -> connect(url, endpoint.cluster()))
        .toList();
    redisson = servers.get(0);
  }

  private static RedissonClient connect(String url, boolean cluster) {
    var config = new Config().setEventLoopGroup(EVENT_LOOPS).setCodec(StringCodec.INSTANCE);
    if (cluster) config.useClusterServers().addNodeAddress(url).setReadMode(ReadMode.MASTER);
    else config.useSingleServer().setAddress(url);
    return Redisson.create(config);
  }

  void setUp(String call, String name, int permits) {
    switch (call) {
      case "semaphore" -> redisson.getSemaphore(name).trySetPermits(permits);
      case "permit", "withPermit" -> redisson.getPermitExpirableSemaphore(name).trySetPermits(permits);
      case "countDown" -> redisson.getCountDownLatch(name).trySetCount(LATCH_COUNT);
      default -> {}
    }
  }

  /** {@code owner} stands in for the thread's id. */
  CompletionStage<?> cycle(String call, String name, long owner, Body body) {
    switch (call) {
      case "semaphore": {
        var semaphore = redisson.getSemaphore(name);
        return around(semaphore.acquireAsync(), body, semaphore::releaseAsync);
      }
      case "permit", "withPermit": {
        var semaphore = redisson.getPermitExpirableSemaphore(name);
        return semaphore.acquireAsync(LEASE_SECONDS, TimeUnit.SECONDS)
            .thenCompose(id -> body.get().thenCompose(done -> semaphore.releaseAsync(id)));
      }
      case "latch": {
        var latch = redisson.getCountDownLatch(name);
        return latch.trySetCountAsync(1).thenCompose(armed -> latch.countDownAsync());
      }
      case "countDown":
        return redisson.getCountDownLatch(name).countDownAsync();
      default: {
        RLock lock = lock(call, name);
        return around(lock.lockAsync(owner), body, () -> lock.unlockAsync(owner));
      }
    }
  }

  private static CompletionStage<?> around(CompletionStage<?> acquired, Body body, Body release) {
    return acquired.thenCompose(held -> body.get()).thenCompose(done -> release.get());
  }

  @SuppressWarnings("deprecation")
  private RLock lock(String call, String name) {
    return switch (call) {
      case "lock" -> redisson.getLock(name);
      case "fair" -> redisson.getFairLock(name);
      case "fenced" -> redisson.getFencedLock(name);
      case "read" -> redisson.getReadWriteLock(name).readLock();
      case "write" -> redisson.getReadWriteLock(name).writeLock();
      case "multi" -> redisson.getMultiLock(
          redisson.getLock(name + ":a"), redisson.getLock(name + ":b"), redisson.getLock(name + ":c"));
      case "red" -> new RedissonRedLock(servers.stream().map(server -> server.getLock(name)).toArray(RLock[]::new));
      default -> throw new IllegalArgumentException("Redisson has no " + call);
    };
  }
}
