package bench;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.stream.IntStream;

/** One timed round: the twin of worker/round.ts. */
final class Round {
  record Tally(
      double seconds, long[] cyclesByClient, long timelyCycles, long[] waits, long increments,
      long violations, int stalled) {}

  private static final int BUCKETS_PER_E = 100;
  private static final int WRITE_EVERY = 10;
  private static final long STALL_NANOS = 1_000_000_000;
  /** Owners are never used twice, as a flow that stalled may outlive its round. */
  private static final AtomicLong OWNERS = new AtomicLong();

  private final Job job;
  private final List<Client> clients;
  private final Sections sections;
  private final List<Flow> flows;
  private final AtomicLongArray waits = new AtomicLongArray(20 * BUCKETS_PER_E);
  private final AtomicLongArray cyclesByClient;
  private final AtomicLong cycles = new AtomicLong();
  private final AtomicLong timelyCycles = new AtomicLong();
  private final AtomicLong freshNames = new AtomicLong();
  private long deadline;

  Round(Job job, List<Client> clients) {
    this.job = job;
    this.clients = clients;
    sections = new Sections(job, clients.get(0).redisson);
    cyclesByClient = new AtomicLongArray(job.clients());
    int count = job.pattern().equals("handoff") ? job.flows() : job.clients() * job.flows();
    flows = IntStream.range(0, count).mapToObj(Flow::new).toList();
  }

  void setUp() {
    for (Flow flow : job.names().equals("own") ? flows : flows.subList(0, 1)) {
      clients.get(0).setUp(job.call(), flow.name(), job.permits());
    }
  }

  Tally run() throws Exception {
    long start = System.nanoTime();
    deadline = start + (long) (job.seconds() * 1e9);
    flows.forEach(Flow::next);
    var all = CompletableFuture.allOf(flows.stream().map(flow -> flow.finished).toArray(CompletableFuture[]::new));
    if (!finishesWithin(all, deadline - System.nanoTime())) {
      for (long seen = -1; seen != cycles.get(); ) {
        seen = cycles.get();
        if (finishesWithin(all, STALL_NANOS)) break;
      }
    }
    double seconds = (System.nanoTime() - start) / 1e9;
    sections.closed = true;
    for (Flow flow : flows) if (flow.finished.isCompletedExceptionally()) flow.finished.join();
    var stalled = flows.stream().filter(flow -> flow.waitingSince != 0).toList();
    stalled.forEach(Flow::endWait);
    return new Tally(seconds, copy(cyclesByClient), timelyCycles.get(), copy(waits),
        sections.increments.get(), sections.violations.get(), stalled.size());
  }

  private static boolean finishesWithin(CompletableFuture<?> work, long nanos) throws Exception {
    try {
      work.get(nanos, TimeUnit.NANOSECONDS);
      return true;
    } catch (TimeoutException late) {
      return false;
    }
  }

  private static long[] copy(AtomicLongArray counts) {
    return IntStream.range(0, counts.length()).mapToLong(counts::get).toArray();
  }

  private final class Flow {
    final CompletableFuture<Void> finished = new CompletableFuture<>();
    volatile long waitingSince;
    private final long owner = OWNERS.incrementAndGet();
    private final int index;
    private final int client;
    private int turn;

    Flow(int index) {
      this.index = index;
      client = index / job.flows();
      turn = index;
    }

    String name() {
      if (job.names().equals("shared")) return job.name();
      return job.name() + ":0:" + (job.names().equals("own") ? index : freshNames.getAndIncrement());
    }

    void next() {
      if (System.nanoTime() >= deadline) {
        finished.complete(null);
        return;
      }
      (job.pattern().equals("handoff") ? handOver() : cycle()).thenRun(() -> {
        endWait();
        cycles.incrementAndGet();
        cyclesByClient.incrementAndGet(client);
        if (System.nanoTime() <= deadline) timelyCycles.incrementAndGet();
        next();
      }).exceptionally(error -> {
        finished.completeExceptionally(error);
        return null;
      });
    }

    private CompletionStage<?> cycle() {
      waitingSince = System.nanoTime();
      boolean writes = job.section().equals("readMostly") && turn++ % WRITE_EVERY == 0;
      return clients.get(client).cycle(writes ? "write" : job.call(), name(), owner,
          timed(writes ? "counter" : job.section()));
    }

    private CompletionStage<?> handOver() {
      String name = name();
      var woken = new CompletableFuture<CompletionStage<?>>();
      return clients.get(0).cycle(job.call(), name, owner, () -> {
        woken.complete(clients.get(1).cycle(job.call(), name, owner, timed("empty")));
        return Sections.sleep(ThreadLocalRandom.current().nextLong(3_000, 13_000))
            .thenRun(() -> waitingSince = System.nanoTime());
      }).thenCompose(released -> woken.join());
    }

    private Client.Body timed(String section) {
      return () -> {
        endWait();
        return sections.run(section);
      };
    }

    void endWait() {
      long since = waitingSince;
      if (since == 0) return;
      waitingSince = 0;
      double micros = Math.max(1, (System.nanoTime() - since) / 1e3);
      waits.incrementAndGet((int) Math.round(Math.log(micros) * BUCKETS_PER_E));
    }
  }
}
