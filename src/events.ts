import type { LockLostError } from './errors.js';

/**
 * Which primitive an event is about. `'once'` is `runOnce` or `@RejectDuplicates`, and `'flight'` is
 * `singleFlight` or `@Idempotent`.
 */
export type Kind =
  | 'lock'
  | 'fair'
  | 'fenced'
  | 'read'
  | 'write'
  | 'multi'
  | 'red'
  | 'semaphore'
  | 'permit'
  | 'latch'
  | 'limiter'
  | 'once'
  | 'leader'
  | 'flight';

/** The end of a wait. */
export interface WaitEvent {
  /** The object's name, without `keyPrefix`. */
  name: string;
  /** Which primitive it is. */
  kind: Kind;
  /** How long the caller waited, in milliseconds. */
  waitTime: number;
}

/** The end of a hold. */
export interface HoldEvent extends Pick<WaitEvent, 'name' | 'kind'> {
  /** How long it was held, in milliseconds. */
  holdTime: number;
}

/** A hold that ended without a release. */
export interface LostEvent extends HoldEvent {
  /** The reason with which the hold's signal aborted. */
  error: LockLostError;
}

/** The stable `code` of each warning. */
export type WarningCode =
  | 'SELF_WAIT'
  | 'DEADLOCK'
  | 'RELEASE_FAILED'
  | 'PUBSUB_DENIED'
  | 'PUBSUB_LOGIN_FAILED'
  | 'REPLICA_ACK_UNAVAILABLE'
  | 'REPLICAS_GONE'
  | 'EVICTION_POLICY'
  | 'ELECTION_STALLED'
  | 'LEADER_THREW'
  | 'PERMITS_DIFFER'
  | 'LISTENER_THREW';

/** Something that an operator should know, though no call failed. */
export interface Warning {
  /** Tells the warnings apart. */
  code: WarningCode;
  /** What happened, and what to do. */
  message: string;
  /** The object concerned, if there is one. */
  name?: string;
}

/** What a client emits. Re-entry emits nothing. */
export interface ClientEvents {
  /** A lock or permits were taken. */
  acquired: [event: WaitEvent];
  /** A hold was released. */
  released: [event: HoldEvent];
  /** A wait ended empty-handed, a refused `tryLock` included. */
  timeout: [event: WaitEvent];
  /** A hold was lost. With no listener, this becomes a process warning. */
  lost: [event: LostEvent];
  /** With no listener, this becomes a process warning. */
  warning: [warning: Warning];
}

/** Where the library's parts send their warnings. */
export interface Warner {
  warn(warning: Warning): void;
  /** Warns once per client and code. */
  warnOnce(warning: Warning): void;
}
