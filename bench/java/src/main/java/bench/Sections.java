package bench;

import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.redisson.api.RAtomicLong;
import org.redisson.api.RBucket;
import org.redisson.api.RedissonClient;

/** The critical sections: the twin of worker/sections.ts. */
final class Sections {
  private static final CompletionStage<?> DONE = CompletableFuture.completedFuture(null);
  private static final long COMPUTE_NANOS = 20_000;

  final AtomicLong increments = new AtomicLong();
  final AtomicLong violations = new AtomicLong();
  volatile boolean closed;
  private final RBucket<String> counter;
  private final RAtomicLong gauge;
  private final int permits;

  Sections(Job job, RedissonClient redisson) {
    counter = redisson.getBucket(job.counterKey());
    gauge = redisson.getAtomicLong(job.counterKey());
    permits = job.permits();
  }

  static CompletionStage<?> sleep(long micros) {
    return new CompletableFuture<>().completeOnTimeout(null, micros, TimeUnit.MICROSECONDS);
  }

  CompletionStage<?> run(String section) {
    return switch (closed ? "empty" : section) {
      case "sleep" -> sleep(1000);
      case "compute" -> {
        for (long end = System.nanoTime() + COMPUTE_NANOS; System.nanoTime() < end; ) Thread.onSpinWait();
        yield DONE;
      }
      case "counter" -> {
        increments.incrementAndGet();
        yield counter.getAsync().thenCompose(
            value -> counter.setAsync(Long.toString(value == null ? 1 : Long.parseLong(value) + 1)));
      }
      case "gauge" -> gauge.incrementAndGetAsync().thenCompose(holders -> {
        expect(holders <= permits);
        return gauge.decrementAndGetAsync();
      });
      case "readMostly" -> counter.getAsync().thenCompose(
          first -> counter.getAsync().thenAccept(second -> expect(Objects.equals(first, second))));
      default -> DONE;
    };
  }

  private void expect(boolean condition) {
    if (!condition) violations.incrementAndGet();
  }
}
