import type { Inspection } from '../locks/rlock.js';
import type { LastRun } from '../patterns/run-once/record.js';

/** A held lock. */
export interface LockDescription extends Inspection {
  /** If a `runOnce` job of this name is on record. */
  lastRun?: LastRun;
}

/** An election that has a leader, which is its one holder. */
export interface ElectionDescription extends Omit<Inspection, 'kind'> {
  /** Tells it from the other descriptions. */
  kind: 'leader';
  /** The leader's fencing token. */
  token: number;
}

/** What any object has in common with a lock. */
export interface BaseDescription extends Omit<Inspection, 'kind' | 'holders' | 'ttl'> {
  /** A semaphore's leased permits, up to 1,000 leases, with the permits of each as `holdCount`. Otherwise none. */
  holders: Inspection['holders'];
  /** Milliseconds until it expires or a latch's deadline passes, or -1 for never. */
  ttl: number;
}

/** A semaphore of either kind. */
export interface SemaphoreDescription extends BaseDescription {
  /** Tells it from the other descriptions. */
  kind: 'semaphore';
  /** The free permits. */
  available: number;
  /** The total, or null if none is on record. */
  permits: number | null;
}

/** A latch that is not open. */
export interface LatchDescription extends BaseDescription {
  /** Tells it from the other descriptions. */
  kind: 'latch';
  /** How many count-downs it still needs. */
  count: number;
  /** Why it is broken, or null. */
  broken: string | null;
}

/** A rate limiter. */
export interface LimiterDescription extends BaseDescription {
  /** Tells it from the other descriptions. */
  kind: 'limiter';
  /** The permits of one window. */
  rate: number;
  /** The window, in milliseconds. */
  per: number;
  /** The permits that are free now. */
  available: number;
}

/** The record of a `runOnce` job that is not running. */
export interface RunDescription extends BaseDescription {
  /** Tells it from the other descriptions. */
  kind: 'once';
  /** Its latest start. */
  lastRun: LastRun;
}

/** What Redis has on an object of any kind. */
export type Description =
  | LockDescription
  | ElectionDescription
  | SemaphoreDescription
  | LatchDescription
  | LimiterDescription
  | RunDescription;

/** An object that `client.list` found. */
export type ListedObject = Description & {
  /** The name, without `keyPrefix`. */
  name: string;
};
