import type { Kind } from '../events.js';
import type { Call, Exchange } from '../redis/call.js';
import type { Operation } from '../redis/scripts/script.js';
import type { Engine } from './engine.js';
import type { Flow } from '../ownership/flow.js';
import type { Grant } from './grant.js';
import { layout } from './layout.js';

/** How the engine treats one kind of primitive. */
export interface Traits {
  readonly kind: Kind;
  /**
   * How this client's callers wait for one name.
   * - exclusive: in line, and only the first asks Redis;
   * - counted: in line, and as many ask as there are permits for;
   * - alone: each asks for itself, because Redis keeps the queue;
   * - filed: the same, but Redis serves them in order, so at first only the first listens.
   */
  readonly queue: 'exclusive' | 'counted' | 'alone' | 'filed';
  /**
   * How a release reaches a local waiter while this client's turn lasts.
   * - free: the grant itself passes on, with no round trip;
   * - quiet: through Redis, but without waking other clients.
   */
  readonly handOver?: 'free' | 'quiet';
  /** Holds belong to flows. A shared lock lets the holder's branches re-enter side by side. */
  readonly ownership?: 'exclusive' | 'shared';
  /** Others can shorten even a fixed lease, so the watchdog restores it. */
  readonly needsUpkeep?: boolean;
}

/**
 * - try: it will not wait, so it joins no queue;
 * - wait: it joins the queue in Redis if refused;
 * - rewait: it is in that queue already;
 * - keep: it follows this client's own release within the turn, and goes before other clients.
 */
export type Stance = 'try' | 'wait' | 'rewait' | 'keep';

export interface Bid {
  readonly owner: string;
  readonly lease: number;
  readonly stance: Stance;
  readonly flow: Flow;
}

export interface Channel {
  readonly name: string;
  readonly source: Pick<Primitive, 'engine' | 'key'>;
}

/** The Redis operations on one name. A primitive owns no loop, timer or subscription. */
export abstract class Primitive {
  readonly key: string;

  constructor(
    readonly engine: Engine,
    readonly traits: Traits,
    readonly name: string,
    /** Primitives of one client with the same id share a line and re-enter each other's holds. */
    readonly id: string,
  ) {
    this.key = engine.keyPrefix + name;
  }

  get kind(): Kind {
    return this.traits.kind;
  }

  /** Equal for the same key on the same server, through whichever client. */
  get place(): string {
    return `${this.key}\0${this.engine.transport.serverId}`;
  }

  /** How many permits it asks for. */
  get weight(): number {
    return 1;
  }

  newOwner(): string {
    return this.engine.ids.owner();
  }

  /**
   * A reply above zero is a grant: a fencing token, or one more than the permits left. Any other is a
   * refusal: minus the milliseconds after which to ask again without a message, or 0 if there is no telling.
   */
  abstract attempt(bid: Bid): Exchange;

  /** Undoes an attempt that may have succeeded. */
  abstract giveBack(owner: string): void;

  /** Leaves the queue in Redis, and wakes whoever can go on instead. */
  abstract leave(owner: string): void;

  /** Where a refused `owner` listens. */
  abstract channels(owner: string): Channel[];

  /** Whether a message says that it is another client's turn. */
  isForAnother(channel: string, message: string): boolean {
    return message !== '' && message !== this.engine.ids.ticket && channel === layout.turn(this.key);
  }

  protected channel(name: string): Channel {
    return { name, source: this };
  }

  protected run<Reply = number>(
    operation: Operation,
    keys: string[],
    args: string[],
    patience?: number,
  ): Call<Reply> {
    return this.engine.transport.run<Reply>(operation, this.name, keys, args, patience);
  }
}

export function waitsAlone({ traits }: Primitive): boolean {
  return traits.queue === 'alone' || traits.queue === 'filed';
}

/** A primitive whose grants have a lease. Its replies are above zero if `owner` still had the grant. */
export abstract class LeasedPrimitive extends Primitive {
  /** Other clients whose connections its grants need. They wait for its holders when they close. */
  declare readonly partners?: readonly Engine[];

  /** The id of the other side of a read-write lock. */
  get rivalId(): string | undefined {
    return undefined;
  }

  /** Never shortens the lease or recreates the grant. A lease of 0 only checks. */
  abstract renew(owner: string, lease: number, patience: number): Exchange;

  /** `kept` is how much of it a local waiter is about to take, so that others need not be woken. */
  abstract release(owner: string, kept: number, patience: number): Exchange;

  /** Stores the hold count, and renews. */
  recount(owner: string, _count: number, lease: number, patience: number): Exchange {
    return this.renew(owner, lease, patience);
  }

  giveBack(owner: string): void {
    this.release(owner, 0, this.engine.cleanupPatience);
  }

  /** Throws if `flow` may not take it. `held` is the grant that it would re-enter. */
  checkEntry?(flow: Flow, held: Grant | undefined): void;
}
