import { RedisUnavailableError } from '../errors.js';
import type { GrantHold } from '../leases/grant.js';
import { watchdogLease } from '../leases/lease.js';
import type { Grants } from '../leases/grants.js';
import { ANSWER_TIME } from '../options.js';
import type { Exchange } from '../redis/call.js';
import { List } from '../util/containers.js';
import { now } from '../util/time.js';
import { isOutage, Outage } from './outage.js';
import { COLLISION, FINAL_REFUSAL, type Intent, LeasedPrimitive, type Primitive } from './primitive.js';
import type { Waiter, WaiterQueue } from './waiter.js';
import { type Sleeper, type WakeupServices, Wakeups } from './wakeups.js';

/** Most holds end sooner than this. Behind a local one, a waiter subscribes only after this long. */
export const SHORT_HOLD = 25;
const MAX_LATE_GRANTS = 3;
const LONGEST_BACKOFF = 1000;

const settled = Promise.resolve();

export interface QueueServices extends WakeupServices {
  readonly grants: Grants;
  readonly outageTimeout: number;
}

/**
 * The waiting loop: attempt, sleep if refused, and attempt again when woken. A subclass says which of its
 * waiters ask, and when. A queue exists only while it has a waiter.
 */
export abstract class Queue implements WaiterQueue, Sleeper {
  protected readonly waiters = new List<Waiter>();
  /** The target is known to be taken, so a waiter whose time ends may be told so. */
  protected busy = false;
  /** Redis has noted that this queue waits, and must be told when it stops. */
  protected notedInRedis = false;
  /** A wake-up has come, and has not been acted on. */
  protected woken = false;
  /** Waiters with no time left, which learn from another's attempt whether the target is busy. */
  private overdue: Waiter[] | undefined = undefined;
  protected waitingSince = 0;
  private askedAt = 0;
  private knownWakeups: Wakeups | undefined = undefined;
  private outage: Outage | undefined = undefined;

  constructor(
    protected readonly services: QueueServices,
    protected readonly primitive: Primitive,
  ) {}

  /** Sends a new waiter's attempt, or lets it wait behind others. */
  protected abstract onJoin(waiter: Waiter): void;
  /** Arranges for the next waiter, if there is one. */
  protected abstract onGrant(intent: Intent, hold: GrantHold | true, reply: number, waiter: Waiter): void;
  protected abstract onEmpty(): void;

  protected get wakeups(): Wakeups {
    return (this.knownWakeups ??= new Wakeups(this.services, this));
  }

  join(waiter: Waiter): void {
    waiter.queue = this;
    this.waiters.push(waiter);
    this.onJoin(waiter);
  }

  wake(): void {
    this.woken = true;
    // Not at once: the next message of the same packet may say that another client has the turn.
    void settled.then(() => this.proceed());
  }

  cancelWake(): void {
    this.woken = false;
  }

  withdraw(waiter: Waiter): void {
    const { request, intent } = waiter;
    if (request) {
      request.cancel();
      if (request.sentAt > 0) waiter.target.undo(waiter.owner);
      this.notedInRedis ||= intent === 'keep' || (request.sentAt > 0 && intent !== 'try');
    }
    const wasFirst = waiter === this.waiters.first;
    this.remove(waiter);
    if (wasFirst && this.waiters.first) this.wake();
  }

  expire(waiter: Waiter): void {
    const request = waiter.request ?? this.waiters.first!.request;
    const redisIsSilent = request && !request.fault && now() - this.askedAt > ANSWER_TIME;
    if (redisIsSilent || !this.isBusyFor(waiter)) {
      if (!waiter.overdue) (this.overdue ??= []).push(waiter);
      waiter.awaitFirstAnswer(request?.fault);
    } else if (request?.fault) {
      waiter.abort(new RedisUnavailableError(waiter.target.name, request.fault));
    } else {
      waiter.timeOut();
    }
  }

  /** Fails every waiter that `reasonFor` gives a reason for. */
  evict(reasonFor: (waiter: Waiter) => Error | undefined): void {
    for (const waiter of this.waiters.toArray()) {
      const reason = waiter.queue === this && reasonFor(waiter);
      if (reason) waiter.abort(reason);
    }
  }

  addWaitersTo(all: Waiter[]): void {
    for (let waiter = this.waiters.first; waiter; waiter = waiter.next) all.push(waiter);
  }

  protected isBusyFor(_waiter: Waiter): boolean {
    return this.busy;
  }

  /** Acts on a wake-up. */
  protected askAgain(first: Waiter): void {
    this.attempt(first);
  }

  protected proceed(): void {
    const { first } = this.waiters;
    if (!this.woken || !first || first.request) return;
    this.woken = false;
    this.askAgain(first);
  }

  /** For a new waiter that does not ask for itself. */
  protected waitBehind(waiter: Waiter): void {
    if (!waiter.overdue) return;
    if (this.busy && !this.waiters.first!.request?.fault) waiter.timeOut();
    else (this.overdue ??= []).push(waiter);
  }

  /** The target has turned out to be taken, so the waiters with no time left time out. */
  protected dismissOverdue(): void {
    const { overdue } = this;
    if (!overdue) return;
    this.overdue = undefined;
    for (const waiter of overdue) if (waiter.queue === this && !waiter.request) waiter.timeOut();
  }

  protected listen(waiter: Waiter, since: number): void {
    if (!this.wakeups.listening) this.wakeups.listen(this.primitive.channels(waiter.owner), since);
  }

  /** A new owner for each attempt, which no stale request of an earlier one can touch. */
  protected ownerFor(waiter: Waiter): string {
    return waiter.target.newOwner();
  }

  protected attempt(waiter: Waiter, intent?: Intent): void {
    const { leaseTime, maxHoldTime } = waiter.terms;
    waiter.owner = this.ownerFor(waiter);
    const watchdogTimeout = waiter.target.watchdogTimeout ?? this.services.grants.watchdogTimeout;
    waiter.lease = leaseTime ?? watchdogLease(watchdogTimeout, maxHoldTime);
    waiter.intent = intent ?? (this.notedInRedis ? 'rewait' : waiter.overdue ? 'try' : 'wait');
    if (this.busy) this.askedAt = now();
    if (!this.notedInRedis) this.waitingSince = this.busy ? this.askedAt : waiter.startedAt;
    waiter.waitingSince = this.waitingSince;
    const request = (waiter.request = waiter.target.attempt(waiter));
    request.listen(
      (reply) => {
        this.outage?.end();
        if (reply > 0) this.granted(waiter, request, reply);
        else this.refused(waiter, request, reply);
        this.proceed();
      },
      (error) => this.failed(waiter, error),
    );
  }

  protected remove(waiter: Waiter): void {
    this.waiters.remove(waiter);
    waiter.queue = waiter.request = undefined;
    if (this.waiters.first) return;
    this.knownWakeups?.stop();
    this.outage?.end();
    if (this.notedInRedis) waiter.target.leave(waiter.owner, this.waitingSince);
    this.onEmpty();
  }

  protected refused(waiter: Waiter, { sentAt }: Exchange, reply: number): void {
    waiter.request = undefined;
    waiter.lateGrants = 0;
    this.busy = true;
    this.notedInRedis ||= waiter.intent !== 'try';
    if (waiter.overdue || reply === FINAL_REFUSAL) waiter.timeOut();
    this.dismissOverdue();
    if (!this.waiters.first) return;
    if (reply === COLLISION) this.wakeups.backOff(++waiter.collisions, LONGEST_BACKOFF);
    else this.wakeups.sleepAfterRefusal(-reply || Infinity, sentAt);
    this.listen(waiter, sentAt);
  }

  /** The lease had run out before the answer came. */
  private grantedTooLate(waiter: Waiter): void {
    if (++waiter.lateGrants === MAX_LATE_GRANTS) {
      const cause = new Error(`its answers took longer than the lease of ${waiter.lease} ms`);
      return waiter.abort(new RedisUnavailableError(waiter.target.name, cause));
    }
    waiter.target.undo(waiter.owner);
    waiter.owner = '';
    this.attempt(waiter);
  }

  private granted(waiter: Waiter, { sentAt }: Exchange, reply: number): void {
    const { target, intent } = waiter;
    if (intent === 'rewait' || intent === 'keep') this.notedInRedis = false;
    const hold =
      !(target instanceof LeasedPrimitive) || this.services.grants.open(target, waiter, reply, sentAt);
    if (!hold) return this.grantedTooLate(waiter);
    this.busy = true;
    this.remove(waiter);
    this.onGrant(intent, hold, reply, waiter);
    waiter.succeed(hold);
    this.dismissOverdue();
  }

  private failed(waiter: Waiter, error: Error): void {
    const { traits } = waiter.target;
    waiter.abort(error);
    // The others would only meet the same key or the same refusal, one after the other.
    if (!isOutage(error)) {
      return this.evict((other) => (!other.request && other.target.traits === traits ? error : undefined));
    }
    this.outage?.end();
    (this.outage = new Outage(this.services, this.waiters, error)).ring();
  }
}
