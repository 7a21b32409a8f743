import { RedisUnavailableError } from '../errors.js';
import type { HoldState } from '../leases/hold.js';
import type { Reporter, Subject } from '../leases/reporter.js';
import type { Terms } from '../options.js';
import { type Flow, holdsAnything } from '../ownership/index.js';
import type { Exchange } from '../redis/call.js';
import { type Abortable, SignalWatch } from '../util/abort.js';
import { Alarm, type Alarms } from '../util/alarms.js';
import { type Context } from '../util/context.js';
import type { Linked } from '../util/containers.js';
import { now } from '../util/time.js';
import type { Attempt, Intent, Primitive } from './primitive.js';

/** Time for one more look at the socket, in case it was our own event loop that stalled. */
const LAST_CHANCE = 20;

/** A hold, true for a grant that has no lease, or false when it stayed busy. */
export type Outcome = HoldState | boolean;

/** What a caller asks for. */
export interface Target extends Subject {
  readonly permits: number;
}

/** What a waiter needs from the queue that it is in. */
export interface WaiterQueue<T extends Target = Primitive> {
  /** Removes it, and undoes whatever it has started. */
  withdraw(waiter: Waiter<T>): void;
  /** Its `waitTime` has passed. */
  expire(waiter: Waiter<T>): void;
}

/** One call that wants something, from its start to its single outcome. Its alarm is `waitTime`. */
export class Waiter<T extends Target = Primitive>
  extends Alarm
  implements Attempt, Linked<Waiter<T>>, Abortable
{
  readonly startedAt = now();
  queue: WaiterQueue<T> | undefined = undefined;
  /** Its attempt, while one is out. The next five fields are described in `Attempt`. */
  request: Exchange | undefined = undefined;
  owner = '';
  lease = 0;
  intent: Intent = 'try';
  forHolder: boolean;
  waitingSince = 0;
  /** The caller holds a lock or a permit already. */
  readonly isHolder: boolean;
  /** It has no time left, and stays only until Redis has told it once whether the target is free. */
  overdue: boolean;
  lateGrants = 0;
  collisions = 0;
  previous: Waiter<T> | undefined = undefined;
  next: Waiter<T> | undefined = undefined;
  private readonly context: Context;
  private hadLastChance = false;
  private watch: SignalWatch | undefined = undefined;

  constructor(
    private readonly services: { readonly alarms: Alarms; readonly reporter: Reporter },
    readonly target: T,
    readonly terms: Terms,
    readonly flow: Flow,
    private readonly onOutcome: (outcome: Outcome) => void,
    private readonly onError: (error: unknown) => void,
  ) {
    super();
    const { waitTime, signal } = terms;
    this.forHolder = this.isHolder = holdsAnything(flow);
    this.context = services.reporter.callerContext();
    this.overdue = waitTime === 0;
    this.keepAlive(true);
    const limit = waitTime || terms.answerTime;
    if (limit < Infinity) services.alarms.set(this, this.startedAt + limit);
    if (signal) this.watch = new SignalWatch(signal, this);
  }

  ring(): void {
    this.queue!.expire(this);
  }

  /** `waitTime` has passed with no word from Redis on whether the target is busy. */
  awaitFirstAnswer(fault: Error | undefined): void {
    if (this.hadLastChance) return this.abort(new RedisUnavailableError(this.target.name, fault));
    const time = now();
    const limit = this.startedAt + this.terms.answerTime;
    this.overdue = true;
    this.hadLastChance = time >= limit;
    this.services.alarms.set(this, this.hadLastChance ? time + LAST_CHANCE : limit);
  }

  /** For a waiter that its queue has removed. */
  succeed(hold: HoldState | true, reentry = false): void {
    this.finish();
    const announced = !reentry && !this.terms.silent;
    if (announced && hold !== true) hold.announce(this.context);
    this.onOutcome(hold);
    if (announced && this.target.permits > 0) {
      this.services.reporter.waited('acquired', this.target, this.startedAt, this.context);
    }
  }

  timeOut(): void {
    this.queue?.withdraw(this);
    this.finish();
    this.onOutcome(false);
    if (!this.terms.silent)
      this.services.reporter.waited('timeout', this.target, this.startedAt, this.context);
  }

  abort(reason: unknown): void {
    this.queue?.withdraw(this);
    this.finish();
    this.onError(reason);
  }

  private finish(): void {
    this.queue = undefined;
    this.keepAlive(false);
    this.services.alarms.clear(this);
    this.watch?.stop();
    this.watch = undefined;
  }
}
