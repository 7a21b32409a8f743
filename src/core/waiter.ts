import { RedisUnavailableError } from '../errors.js';
import type { Exchange } from '../redis/call.js';
import type { Linked } from '../util/list.js';
import { now } from '../util/time.js';
import { type Abortable, SignalWatch } from '../util/abort.js';
import { Alarm } from '../util/alarms.js';
import type { Flow } from '../ownership/flow.js';
import type { GrantHold } from './grant-hold.js';
import { watchdogLease } from './lease.js';
import type { Terms } from '../options.js';
import type { Bid, Primitive, Stance } from './primitive.js';

/** One more look at the socket, in case it was our own event loop that stalled. */
const LAST_CHANCE = 20;

/** A hold, true for a grant that has no lease, or false when it stayed busy. */
export type Outcome = GrantHold | boolean;

/** Where a waiter waits. */
export interface Place {
  /** Removes it, and undoes whatever it has started. */
  withdraw(waiter: Waiter): void;
  /** Its `waitTime` has passed. */
  expire(waiter: Waiter): void;
}

/** One call that wants a primitive, from its start to its single outcome. Its alarm is `waitTime`. */
export class Waiter extends Alarm implements Bid, Linked<Waiter>, Abortable {
  readonly startedAt = now();
  owner = '';
  lease = 0;
  stance: Stance = 'try';
  place: Place | undefined;
  attempt: Exchange | undefined;
  /** It has seen the primitive busy. */
  queued = false;
  /** It stays only for a first answer. */
  overdue: boolean;
  lateGrants = 0;
  previous: Waiter | undefined;
  next: Waiter | undefined;
  private hadLastChance = false;
  private watch: SignalWatch | undefined;

  constructor(
    readonly primitive: Primitive,
    readonly terms: Terms,
    readonly flow: Flow,
    private readonly onOutcome: (outcome: Outcome) => void,
    private readonly onError: (error: unknown) => void,
  ) {
    super();
    const { waitTime, signal } = terms;
    this.overdue = waitTime === 0;
    const limit = waitTime || terms.answerTime;
    if (limit < Infinity) primitive.engine.alarms.set(this, this.startedAt + limit);
    if (signal) this.watch = new SignalWatch(signal, this);
  }

  /** The lease with which its hold starts. */
  get firstLease(): number {
    const { leaseTime, maxHoldTime } = this.terms;
    return leaseTime ?? watchdogLease(this.primitive.engine.watchdogTimeout, maxHoldTime);
  }

  ring(): void {
    this.place!.expire(this);
  }

  /** `waitTime` has passed with no word from Redis on whether it is busy. */
  awaitFirstAnswer(fault: Error | undefined): void {
    if (this.hadLastChance) return this.abort(new RedisUnavailableError(this.primitive.name, fault));
    const time = now();
    const limit = this.startedAt + this.terms.answerTime;
    this.overdue = true;
    this.hadLastChance = time >= limit;
    this.primitive.engine.alarms.set(this, this.hadLastChance ? time + LAST_CHANCE : limit);
  }

  /** For a waiter that has left its place. */
  win(hold: GrantHold | true, { reentry = false } = {}): void {
    this.finish();
    const announced = !reentry && !this.terms.silent;
    if (hold !== true) hold.announced = announced;
    this.onOutcome(hold);
    if (announced && this.primitive.weight > 0) {
      this.primitive.engine.reporter.waited('acquired', this.primitive, this.startedAt);
    }
  }

  timeOut(): void {
    this.place?.withdraw(this);
    this.finish();
    this.onOutcome(false);
    if (!this.terms.silent) this.primitive.engine.reporter.waited('timeout', this.primitive, this.startedAt);
  }

  abort(reason: unknown): void {
    this.place?.withdraw(this);
    this.finish();
    this.onError(reason);
  }

  private finish(): void {
    this.place = undefined;
    this.primitive.engine.alarms.clear(this);
    this.watch?.stop();
    this.watch = undefined;
  }
}
