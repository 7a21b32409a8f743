import { RedisUnavailableError } from '../errors.js';
import type { Exchange } from '../redis/call.js';
import { type Linked, List } from '../util/list.js';
import { now } from '../util/time.js';
import { GrantHold } from './grant-hold.js';
import { Grant } from './grant.js';
import { deadlineOf } from './lease.js';
import { ANSWER_TIME } from '../options.js';
import { isOutage, Outage } from './outage.js';
import { LeasedPrimitive, type Primitive, type Stance, waitsAlone } from './primitive.js';
import { untilSelfWait } from './self-wait.js';
import type { Place, Waiter } from './waiter.js';
import { type Sleeper, Wakeups } from './wakeups.js';

/** How long a client may keep a name among its own flows before other clients get their chance. */
const TURN = 15;
/** Most local holds end sooner than this, and need no subscription. */
const LOCAL_PATIENCE = 25;
/** After a grant took the last permit, when the next in line asks for itself. */
const FOLLOW_UP = 250;
const MAX_LATE_GRANTS = 3;

const settled = Promise.resolve();

export interface RoomKeeper {
  drop(room: Room, primitive: Primitive): void;
}

/** The one waiting loop: this client's callers for one name, in order. It exists only while there are any. */
export class Room implements Place, Sleeper, Linked<Room> {
  previous: Room | undefined;
  next: Room | undefined;
  private readonly waiters = new List<Waiter>();
  private readonly counted: boolean;
  private sleep: Wakeups | undefined;
  private outage: Outage | undefined;
  /** Out of time, but still owed the first answer to an attempt ahead of them. */
  private overdue: Waiter[] | undefined;
  /** Someone is known to have it. */
  private busy = false;
  private queuedCount = 0;
  /** Redis has this client, or this lone waiter, in its queue. */
  private enlisted = false;
  /** There is reason to ask again. */
  private due = false;
  private offered = 0;
  private turnEnds = 0;
  private askedAt = 0;

  constructor(
    private readonly primitive: Primitive,
    private readonly keeper: RoomKeeper,
  ) {
    this.counted = primitive.traits.queue === 'counted';
  }

  /** It sleeps although no flow of this client has the lock. */
  get idle(): boolean {
    return !this.counted && !this.waiters.first!.attempt && !this.holder();
  }

  private get wakeups(): Wakeups {
    return (this.sleep ??= new Wakeups(this.primitive, this));
  }

  join(waiter: Waiter): void {
    const first = this.waiters.first;
    waiter.place = this;
    this.waiters.push(waiter);
    if (this.counted) {
      // One that will not wait may try its luck, but not at the cost of a waiter for more permits.
      const { weight } = waiter.primitive;
      const harmless = weight === 0 || (waiter.overdue && first && first.primitive.weight <= weight);
      if (this.queuedCount === 0 || harmless) return this.attempt(waiter);
    } else if (!first) {
      const holder = this.holder();
      if (!holder) return this.attempt(waiter);
      if (holder.leaving) return;
      this.busy = true;
      if (!waiter.overdue) this.wakeups.sleep(LOCAL_PATIENCE);
    }
    this.markQueued(waiter);
    if (waiter.overdue && this.busy && !first?.attempt?.fault) waiter.timeOut();
    else if (waiter.overdue) (this.overdue ??= []).push(waiter);
  }

  wake(offered = 0): void {
    if (offered > this.offered) this.offered = offered;
    this.due = true;
    // Not at once: the next message of the same packet may say that the turn is another client's.
    void settled.then(() => this.proceed());
  }

  sleepOn(): void {
    this.due = false;
    this.offered = 0;
  }

  /** Has a filed waiter, now the first of this client's, ask again within `delay`. */
  followUp(delay: number): void {
    if (this.primitive.traits.queue !== 'filed') return;
    if (delay > 0 && !this.waiters.first!.attempt) this.wakeups.wakeWithin(delay);
    else this.wake();
  }

  endTurn(): void {
    this.turnEnds = 0;
  }

  /** Gives a grant whose last hold is ending to the next waiter, if that needs no word with Redis. */
  passOn(grant: Grant, ending: GrantHold): boolean {
    const { traits, weight } = grant.primitive;
    if (traits.handOver !== 'free' || ending.renewUntil !== Infinity) return false;
    const time = now();
    if (!grant.transferable || grant.isExtended(time)) return false;
    const heir = this.heir(grant.turnEnds, time);
    if (heir?.primitive.traits !== traits || heir.primitive.weight !== weight) return false;
    if (heir.terms.leaseTime !== undefined || heir.terms.maxHoldTime !== Infinity) return false;
    const hold = new GrantHold(grant, heir.terms, time);
    grant.holds.push(hold);
    grant.leaving = false;
    this.remove(heir);
    // Those who came while it was leaving have not yet been told that it is busy.
    const unaware = !this.busy;
    this.busy = true;
    if (unaware && this.waiters.first) this.wakeups.sleep(LOCAL_PATIENCE);
    heir.win(hold);
    if (unaware) this.dismissOverdue();
    return true;
  }

  /** Sends a release, and right behind it the next waiter's attempt. */
  handOver<T>(releasing: Primitive, turnEnds: number, release: (kept: number) => T): T {
    const heir = releasing.traits.handOver && this.heir(turnEnds, now());
    const keeps = heir && heir.primitive.weight === releasing.weight;
    const released = release(keeps ? releasing.weight : 0);
    if (keeps) {
      this.attempt(heir, 'keep');
    } else {
      this.due = true;
      this.proceed();
    }
    return released;
  }

  withdraw(waiter: Waiter): void {
    const { attempt, stance } = waiter;
    if (attempt) {
      attempt.cancel();
      if (attempt.sentAt > 0) waiter.primitive.giveBack(waiter.owner);
      // After a quiet release, leaving is what wakes the others. The last waiter does it in `remove`.
      else if (stance === 'keep' && !this.counted && waiter.next) waiter.primitive.leave(waiter.owner);
      // It may have joined the queue.
      this.enlisted ||= stance === 'keep' || (attempt.sentAt > 0 && stance !== 'try');
    }
    const wasFirst = waiter === this.waiters.first;
    this.remove(waiter);
    if (wasFirst && this.waiters.first) this.wake();
  }

  expire(waiter: Waiter): void {
    const attempt = waiter.attempt ?? this.waiters.first!.attempt;
    const silent = attempt && !attempt.fault && now() - this.askedAt > ANSWER_TIME;
    if (silent || (this.counted ? !waiter.queued : !this.busy)) {
      if (!waiter.overdue) (this.overdue ??= []).push(waiter);
      waiter.awaitFirstAnswer(attempt?.fault);
    } else if (attempt?.fault) {
      waiter.abort(new RedisUnavailableError(waiter.primitive.name, attempt.fault));
    } else {
      waiter.timeOut();
    }
  }

  /** Fails every waiter that `reasonFor` gives a reason for. */
  evict(reasonFor: (waiter: Waiter) => Error | undefined): void {
    for (const waiter of this.waiters.toArray()) {
      const reason = waiter.place === this && reasonFor(waiter);
      if (reason) waiter.abort(reason);
    }
  }

  private holder(): Grant | undefined {
    const { engine, traits, id } = this.primitive;
    return traits.queue === 'exclusive' ? engine.grantsOf(id)?.[0] : undefined;
  }

  /** The next waiter, while the turn lasts. */
  private heir(turnEnds: number, time: number): Waiter | undefined {
    if (turnEnds > this.turnEnds) this.turnEnds = turnEnds;
    if (time >= this.turnEnds) return undefined;
    let waiter = this.waiters.first;
    while (this.counted && waiter?.attempt) waiter = waiter.next;
    return waiter?.attempt ? undefined : waiter;
  }

  private markQueued(waiter: Waiter): void {
    if (!waiter.queued) this.queuedCount++;
    waiter.queued = true;
  }

  private remove(waiter: Waiter): void {
    this.waiters.remove(waiter);
    waiter.place = waiter.attempt = undefined;
    if (waiter.queued) this.queuedCount--;
    if (this.waiters.first) return;
    this.sleep?.stop();
    this.outage?.end();
    if (this.enlisted) waiter.primitive.leave(waiter.owner);
    const heir = this.previous ? undefined : this.next;
    this.keeper.drop(this, this.primitive);
    heir?.followUp(this.primitive.engine.grantsOf(this.primitive.id) ? LOCAL_PATIENCE : 0);
  }

  private proceed(): void {
    const first = this.waiters.first;
    if (!this.due || !first || first.attempt) return;
    let spare = this.counted ? this.offered : 0;
    this.sleepOn();
    const holder = this.holder();
    if (holder) {
      // Only its release is awaited, unless someone else has removed it from Redis.
      holder.check();
      this.busy = true;
      this.wakeups.listen(first.owner, now());
      this.wakeups.sleep(untilSelfWait(first));
      return this.dismissOverdue();
    }
    let waiter: Waiter | undefined = first;
    do {
      spare -= waiter.primitive.weight;
      if (!waiter.attempt) this.attempt(waiter);
      waiter = waiter.next;
    } while (waiter && waiter.primitive.weight <= spare);
  }

  private attempt(waiter: Waiter, stance?: Stance): void {
    // Redis knows a lone waiter by its owner. Any other gets a new one, which no stale request can touch.
    if (!waiter.owner || !waitsAlone(waiter.primitive)) waiter.owner = waiter.primitive.newOwner();
    waiter.lease = waiter.firstLease;
    if (this.busy) this.askedAt = now();
    waiter.stance = stance ?? (this.enlisted ? 'rewait' : waiter.overdue ? 'try' : 'wait');
    const attempt = (waiter.attempt = waiter.primitive.attempt(waiter));
    attempt.listen(
      (reply) => {
        this.outage?.end();
        if (reply > 0) this.granted(waiter, attempt, reply);
        else this.refused(waiter, attempt, -reply);
        this.proceed();
      },
      (error) => this.failed(waiter, error),
    );
  }

  private failed(waiter: Waiter, error: Error): void {
    const { engine, traits } = waiter.primitive;
    waiter.abort(error);
    if (isOutage(error)) (this.outage ??= new Outage(engine, this.waiters)).begin(error);
    // Those in line would only meet the same key or the same refusal, one after the other.
    else this.evict((other) => (!other.attempt && other.primitive.traits === traits ? error : undefined));
  }

  private granted(waiter: Waiter, { sentAt }: Exchange, reply: number): void {
    const { primitive, stance } = waiter;
    const time = now();
    if (stance === 'rewait' || stance === 'keep') this.enlisted = false;
    if (stance !== 'keep') this.turnEnds = time + TURN;
    let hold: GrantHold | undefined;
    if (primitive instanceof LeasedPrimitive) {
      const deadline = deadlineOf(sentAt, waiter.lease);
      if (time >= deadline) return this.grantedTooLate(waiter);
      const grant = new Grant(primitive, waiter.owner, reply, deadline, waiter.terms, time);
      grant.turnEnds = this.turnEnds;
      // What is left of the lease may not last until the watchdog's next round.
      if (time - sentAt > waiter.lease / 3) grant.renew();
      hold = grant.holds[0];
    }
    this.busy = true;
    this.remove(waiter);
    const next = this.waiters.first;
    if (next && !next.attempt) {
      if (!this.counted) this.wakeups.sleep(LOCAL_PATIENCE);
      else if (reply > next.primitive.weight) this.wake(reply - 1);
      else this.wakeups.wakeWithin(FOLLOW_UP);
    }
    if (!this.counted) this.sleepOn();
    waiter.win(hold ?? true);
    this.dismissOverdue();
  }

  private grantedTooLate(waiter: Waiter): void {
    if (++waiter.lateGrants === MAX_LATE_GRANTS) {
      const cause = new Error(`its answers took longer than the lease of ${waiter.lease} ms`);
      return waiter.abort(new RedisUnavailableError(waiter.primitive.name, cause));
    }
    waiter.primitive.giveBack(waiter.owner);
    waiter.owner = '';
    if (waitsAlone(waiter.primitive)) {
      // A fair waiter's channel is named after its owner.
      this.sleep?.stop();
      this.sleep = undefined;
    }
    this.attempt(waiter);
  }

  private refused(waiter: Waiter, { sentAt }: Exchange, retryAfter: number): void {
    waiter.attempt = undefined;
    waiter.lateGrants = 0;
    this.busy = true;
    this.enlisted ||= waiter.stance !== 'try';
    this.markQueued(waiter);
    if (waiter.overdue) waiter.timeOut();
    this.dismissOverdue();
    const first = this.waiters.first;
    if (!first) return;
    this.wakeups.sleep(Math.min(retryAfter || Infinity, untilSelfWait(first)));
    // A filed waiter that asks again may have rejoined Redis's queue ahead of the first in our file.
    const behindAnother =
      this.primitive.traits.queue === 'filed' && this.previous && waiter.stance !== 'rewait';
    if (!behindAnother) this.wakeups.listen(waiter.owner, sentAt);
  }

  private dismissOverdue(): void {
    const { overdue } = this;
    if (!overdue) return;
    this.overdue = undefined;
    for (const waiter of overdue) if (waiter.place === this && !waiter.attempt) waiter.timeOut();
  }
}
