package latchwork.interop;

import java.util.ArrayList;
import java.util.List;
import org.redisson.api.RBucket;
import org.redisson.api.RFencedLock;
import org.redisson.api.RLock;
import org.redisson.api.RPermitExpirableSemaphore;
import org.redisson.api.RSemaphore;
import org.redisson.client.codec.LongCodec;
import org.redisson.client.codec.StringCodec;

/** The Java twin of contender.ts: takes a lock or permit again and again until told to stop. */
record Contender(String id, Keys keys, boolean reads, long pause) {
  record Keys(String counter, String inside, String served, String stop) {}

  record Visit(long count, long others, Long token) {}

  record Hold(Runnable release, Long token) {}

  List<Visit> run(Client client, Target target) throws Exception {
    Object object = client.open(target);
    RBucket<Long> counter = client.redisson.getBucket(keys.counter(), LongCodec.INSTANCE);
    var inside = client.redisson.getAtomicLong(keys.inside());
    var visits = new ArrayList<Visit>();
    while (!client.redisson.getBucket(keys.stop()).isExists()) {
      Hold hold = acquire(object);
      long others = reads ? inside.get() : inside.getAndIncrement();
      long count = counter.get();
      if (!reads) {
        counter.set(count + 1);
        inside.decrementAndGet();
      }
      hold.release().run();
      visits.add(new Visit(count, others, hold.token()));
      client.redisson.getSet(keys.served(), StringCodec.INSTANCE).add(id);
      Thread.sleep(pause);
    }
    return visits;
  }

  private static Hold acquire(Object object) throws InterruptedException {
    if (object instanceof RFencedLock lock) return new Hold(lock::unlock, lock.lockAndGetToken());
    if (object instanceof RSemaphore semaphore) {
      semaphore.acquire();
      return new Hold(semaphore::release, null);
    }
    if (object instanceof RPermitExpirableSemaphore semaphore) {
      String permit = semaphore.acquire();
      return new Hold(() -> semaphore.release(permit), null);
    }
    RLock lock = (RLock) object;
    lock.lock();
    return new Hold(lock::unlock, null);
  }
}
