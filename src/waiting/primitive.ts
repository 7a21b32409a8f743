import type { Kind } from '../events.js';
import type { Grant } from '../leases/grant.js';
import type { Leased, LeaseTraits } from '../leases/leased.js';
import type { Terms } from '../options.js';
import type { Flow } from '../ownership/index.js';
import type { Subscriber } from '../pubsub/subscriber.js';
import type { Call, Exchange } from '../redis/call.js';
import type { Operation } from '../redis/scripts/script.js';
import type { Store } from '../redis/store.js';
import type { Counted } from './counted.js';

/** How the engine treats one kind of primitive. */
export interface Traits extends LeaseTraits {
  readonly kind: Kind;
  /** How this client's callers wait for one name. Each way has a queue class in this folder. */
  readonly queue: 'exclusive' | 'counting' | 'individual' | 'ordered' | 'paced' | 'result';
  /**
   * How a release reaches a local waiter during the hand-over window.
   * - local: the grant itself passes on, with no round trip;
   * - quiet: through Redis, but without waking other clients.
   */
  readonly handOver?: 'local' | 'quiet';
}

/**
 * What an attempt tells Redis about its caller.
 * - try: it will not wait, so Redis does not note it;
 * - wait: Redis notes it as a waiter if it is refused;
 * - rewait: Redis has noted it already;
 * - keep: it follows this client's own release in the hand-over window, and goes before other clients.
 */
export type Intent = 'try' | 'wait' | 'rewait' | 'keep';

/** One request for a grant. */
export interface Attempt {
  readonly owner: string;
  readonly lease: number;
  readonly intent: Intent;
  readonly flow: Flow;
  readonly terms: Terms;
  /** Its caller, or one queued behind it, holds a lock already. A reservation must not hold it back. */
  readonly forHolder: boolean;
  /** Since when its queue has waited in Redis. It stays the same until a grant or `leave`. */
  readonly waitingSince: number;
  /** How many of this caller's attempts ended in `COLLISION`. */
  readonly collisions: number;
}

/** A refusal: callers got in each other's way and perhaps none has won, so no release may ever be announced. */
export const COLLISION = -Infinity;
/** A refusal that no wait would change. It ends the wait, however much time is left. */
export const FINAL_REFUSAL = -Number.MAX_VALUE;
/** In a result queue: no grant, but an answer, which ends the wait of each caller that it `answers`. */
export const ANSWERED = Number.MIN_SAFE_INTEGER;

export interface Channel {
  readonly name: string;
  /** The key whose scripts publish there. */
  readonly key: string;
  /** If the channel is on another client's server. */
  readonly subscriber?: Subscriber;
}

/** The Redis operations on one name. A primitive owns no loop, timer or subscription. */
export abstract class Primitive {
  readonly kind: Kind;
  readonly key: string;
  /** Primitives with the same id share a queue and re-enter each other's holds. */
  readonly id: string;
  /** See `Leased`. */
  declare readonly watchdogTimeout?: number;
  /** For a counting queue. */
  declare readonly counted?: Counted;

  constructor(
    readonly store: Store,
    readonly traits: Traits,
    readonly name: string,
    /** Its id among those of one client. */
    localId: string,
    /** How many permits it asks for. A lock is one. */
    readonly permits = 1,
  ) {
    this.kind = traits.kind;
    this.key = store.keyPrefix + name;
    this.id = store.ids.local + localId;
  }

  /** Itself or, if it lives on several servers, its part on each. */
  get servers(): readonly Primitive[] {
    return [this];
  }

  newOwner(): string {
    return this.store.ids.owner();
  }

  /**
   * A reply above zero is a grant. In a counting queue it is one more than the permits left. Any other reply
   * is a refusal: minus the milliseconds after which to ask again without a message, or 0 if that is unknown.
   */
  abstract attempt(attempt: Attempt): Exchange;

  /** After `ANSWERED`: whether the answer serves a caller that came at `arrivedAt`. */
  answers?(arrivedAt: number): boolean;

  /** Undoes an attempt that may have succeeded. */
  abstract undo(owner: string): void;

  /** Tells Redis that a waiter has given up, and wakes whoever can go on instead. */
  abstract leave(owner: string, waitingSince: number): void;

  /** Where a refused `owner` listens, or a waiter that Redis has not noted. */
  abstract channels(owner: string | undefined): Channel[];

  protected run<Reply = number>(
    operation: Operation,
    keys: string[],
    args: string[],
    timeout?: number,
  ): Call<Reply> {
    return this.store.transport.run<Reply>(operation, this.name, keys, args, timeout);
  }
}

/** A primitive whose grants have a lease. */
export abstract class LeasedPrimitive extends Primitive implements Leased {
  abstract renew(owner: string, lease: number, timeout: number): Exchange;
  abstract release(owner: string, kept: number, timeout: number): Exchange;

  /** The ids whose grants keep it waiting. */
  get blockedBy(): string[] {
    return [this.id];
  }

  recount(owner: string, _count: number, lease: number, timeout: number): Exchange {
    return this.renew(owner, lease, timeout);
  }

  undo(owner: string): void {
    this.release(owner, 0, this.store.cleanupTimeout);
  }

  /** Throws if `flow` may not take it. `held` is the grant that it would re-enter. */
  checkEntry?(flow: Flow, held: Grant | undefined): void;

  /** True if `grant` must not pass to another caller under the same owner. */
  isBoundToHolder?(grant: Grant): boolean;
}
