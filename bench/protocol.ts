// What the harness and its workers say to each other, one line of JSON each way. java/ speaks it too.

export const HOST = '127.0.0.1';
/** A read-mostly load writes once in this many cycles. */
export const WRITE_EVERY = 10;
/** Where a shared latch starts, too high to reach zero. */
export const LATCH_COUNT = 1_000_000_000;
/** A rate limit that no load reaches. */
export const RATE_LIMIT = { rate: 1_000_000_000, per: 60_000 };
/** Bucket `i` of a histogram counts waits of about `e^(i / BUCKETS_PER_E)` microseconds: steps of 1%. */
export const BUCKETS_PER_E = 100;

/** What one cycle takes and gives back. */
export type Call =
  // Primitives
  | 'lock'
  | 'fair'
  | 'fenced'
  | 'read'
  | 'write'
  | 'multi'
  | 'red'
  | 'semaphore'
  | 'withPermit'
  | 'permit'
  | 'latch'
  | 'countDown'
  | 'runOnce'
  | 'consume'
  | 'singleFlight'
  | 'keptFlight'
  // Other ways into the plain lock
  | 'tryLock'
  | 'withLock'
  | 'awaitUsing'
  | 'reentry'
  | 'DistributedLock'
  | 'RejectDuplicates'
  | 'leaseTime'
  | 'waitTime'
  | 'signal'
  // The critical section alone
  | 'none';

/**
 * What a holder does. `counter` is GET then SET, which loses updates unless it is exclusive. `gauge` counts
 * the holders in and out. `readMostly` reads a value twice, and now and then does `counter` as a writer.
 */
export type Section = 'empty' | 'sleep' | 'compute' | 'counter' | 'gauge' | 'readMostly';

export interface Endpoint {
  /** One server, the members of a RedLock, or the nodes of a Cluster. */
  ports: number[];
  cluster: boolean;
}

export interface Workload {
  /** `cycles` loops as fast as it can. `handoff` times a release to a waiter that sleeps in another client. */
  pattern: 'cycles' | 'handoff';
  call: Call;
  clients: number;
  /** For each client. */
  flows: number;
  /** A name for each cycle, for each flow, or for everyone. */
  names: 'fresh' | 'own' | 'shared';
  nameLength: number;
  section: Section;
  permits: number;
}

/** One worker's part of a round. */
export interface Job extends Workload {
  endpoint: Endpoint;
  /** Whether auto-pipelining pays, which it does with more than one flow. */
  concurrent: boolean;
  /** The shared name, and the start of all others. */
  name: string;
  /** Tells this worker's names from the other workers'. */
  worker: number;
  counterKey: string;
  seconds: number;
}

export interface Tally {
  seconds: number;
  cyclesByClient: number[];
  /** Cycles that ended before the deadline. */
  timelyCycles: number;
  waits: number[];
  /** What the counter must read, as far as this worker goes. */
  increments: number;
  /** Times that a section saw company which the primitive should have kept out. */
  violations: number;
  /** Flows that were still waiting a second after all others had finished. */
  stalled: number;
}

/** A measurement of Latchwork alone, in a new process on a new server. */
export type Probe =
  | { kind: 'idleWaiters'; waiters: number }
  | { kind: 'held'; locks: number }
  | { kind: 'waiters'; waiters: number; names: number }
  | { kind: 'soak'; cycles: number; flows: number }
  | { kind: 'branches'; branches: number }
  | { kind: 'awaits' };

export type Request =
  { op: 'prepare'; job: Job } | { op: 'run' } | { op: 'probe'; probe: Probe; endpoint: Endpoint };

export type Reply = { result?: unknown; error?: string };
