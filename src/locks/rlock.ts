import type { Hold } from '../leases/hold.js';
import type { LockOptions } from '../options.js';

/** Who someone is, as far as Redis knows. */
export interface Owner {
  /** The owner field in Redis. */
  id: string;
  /** Null for a Java client. */
  host: string | null;
  /** Null for a Java client. */
  pid: number | null;
}

/** One holder of a lock. */
export interface Holder extends Owner {
  /** How many times it has entered. */
  holdCount: number;
  /** The label of its acquisition. This and the next two are absent for Java, and in a hold's first 2 s. */
  label?: string | null;
  /** For how many milliseconds it has held. */
  heldFor?: number;
  /** The names of the locks that it is itself waiting for. */
  waitsFor?: string[];
}

/** One call that waits. */
export interface WaitingCall {
  /** The host of its process. */
  host: string;
  /** The id of its process. */
  pid: number;
  /** The label of its acquisition. */
  label: string | null;
  /** For how many milliseconds it has waited. */
  waitingFor: number;
}

/** What Redis has on a lock that is held. */
export interface Inspection {
  /** As far as the keys tell: a fair lock that nobody waits for looks like a plain one. */
  kind: 'lock' | 'fair' | 'fenced' | 'read' | 'write';
  /** One, or any number of readers. */
  holders: Holder[];
  /** Milliseconds until the lease ends. */
  ttl: number;
  /** A fair lock's waiters in order, up to 10,000. */
  queue: Owner[];
  /** Longest wait first, and up to 100 of each client. A wait's first 2 s may not show. */
  waiters: WaitingCall[];
  /** If holders wait for each other in a ring: the name that each waits for, ending with this lock's. */
  ring?: string[];
}

/** A held lock with its name. */
export interface ListedLock extends Inspection {
  /** The name, without `keyPrefix`. */
  name: string;
}

/** Options of an exclusive lock object. */
export interface ExclusiveOptions {
  /** With false, the holder waits like anyone else. The default is the client's. */
  reentrant?: boolean;
}

/**
 * A lock. Its holder is `withLock`'s callback, or the function that awaited `lock()` or `tryLock()`. Only what
 * the holder is waiting for re-enters or unlocks. One object may be shared freely.
 * @typeParam H - What an acquisition gives.
 */
export interface RLock<H extends Hold = Hold> {
  /** The name, without `keyPrefix`. */
  readonly name: string;
  /** Waits for ever, or rejects with `LockTimeoutError` after `waitTime`. */
  lock(options?: LockOptions): Promise<H>;
  /** Gives null if someone else has it for all of `waitTime`, which is 0 by default. */
  tryLock(options?: LockOptions): Promise<H | null>;
  /**
   * Runs `fn` under the lock, and always releases. Rejects with `fn`'s own error, or else with
   * `LockLostError` if the lock was lost meanwhile.
   */
  withLock<T>(fn: (hold: H) => T): Promise<Awaited<T>>;
  /** The same, with options. */
  withLock<T>(options: LockOptions | undefined, fn: (hold: H) => T): Promise<Awaited<T>>;
  /** Releases the caller's innermost hold. Rejects with `LockNotHeldError` or `LockLostError`. */
  unlock(): Promise<void>;
  /** Whether the caller is the holder, or awaited by it. It reads the clock, and does not ask Redis. */
  isHeldByCurrentThread(): boolean;
  /** How many holds the caller has. It reads the clock, and does not ask Redis. */
  getHoldCount(): number;
  /** Whether anyone holds it. */
  isLocked(): Promise<boolean>;
  /** Milliseconds until the lease ends, or -2 if it is free. */
  remainTimeToLive(): Promise<number>;
  /** Frees it whoever holds it, and tells whether anyone did. The holder finds out within 2 s. */
  forceUnlock(): Promise<boolean>;
  /** Who holds it, or null if it is free. */
  inspect(): Promise<Inspection | null>;
}

/** A lock as Redis has it. */
export interface LockState {
  /** Equal for the same keys on the same servers, through whichever client. */
  readonly location: string;
  /** If `detailed`, it also reads the records of holders and waiters. */
  inspect(detailed: boolean): Promise<Inspection | null>;
  forceUnlock(): Promise<boolean>;
  /** Holds new callers back for a moment, in favour of the one with this reservation. */
  reserve(id: string): void;
  unreserve(id: string): void;
}
