import { RedisUnavailableError } from '../../errors.js';
import type { GrantHold } from '../../leases/grant.js';
import type { Terms } from '../../options.js';
import { now, queueMicrotask } from '../../util/time.js';
import type { Composite } from '../../waiting/coordinator.js';
import { UNRESERVED } from '../../waiting/line/reservations.js';
import type { Outcome, Waiter, WaiterQueue } from '../../waiting/waiter.js';
import { type Sleeper, type WakeupServices, Wakeups } from '../../waiting/wakeups.js';
import type { LockParts, LockPrimitive } from '../lock.js';
import { releaseAll } from './multi-hold.js';
import { Reservation } from './reservation.js';

const LONGEST_BACKOFF = 40;
/** So many lost races are retried at once. */
const FREE_RETRIES = 2;
const MAX_LATE_GRANTS = 3;
/** How long a caller that gives up waits for its releases: it may well try one of those members next. */
const RELEASE_WAIT = 100;

const CANCELLED = Symbol('cancelled');

export type Member = LockParts<LockPrimitive>;

/**
 * One caller of a MultiLock. It tries all members at once. If one is busy it releases the rest, waits in that
 * member's own queue, and tries the rest again. If it then loses the race for another, it reserves them all.
 */
export class MultiQueue implements WaiterQueue<Composite>, Sleeper {
  private memberWaiters: (Waiter | undefined)[] = [];
  private holds: GrantHold[] = [];
  /** The member to wait for next. */
  private busy: Member | undefined;
  private wakeups: Wakeups | undefined;
  private reservation: Reservation | undefined;

  constructor(
    private readonly services: WakeupServices,
    private readonly members: readonly Member[],
    private readonly waiter: Waiter<Composite>,
    private readonly onGranted: (holds: GrantHold[]) => void,
  ) {
    waiter.queue = this;
  }

  private get timeLeft(): number {
    return this.waiter.startedAt + this.waiter.terms.waitTime - now();
  }

  start(): void {
    // Trying the others now would only take them from the local waiters that are ahead.
    const { waitTime } = this.waiter.terms;
    if (waitTime > 0) this.busy = this.members.find((member) => this.isInUseByOthers(member));
    if (this.busy) this.waitFor(this.busy, waitTime);
    else this.tryAll();
  }

  wake(): void {
    const { busy, timeLeft } = this;
    if (!busy) this.tryAll();
    else if (timeLeft > 0) this.waitFor(busy, timeLeft);
    else this.waiter.timeOut();
  }

  withdraw(): void {
    this.waiter.queue = undefined;
    this.wakeups?.stop();
    this.reservation?.end();
    this.cancelMemberWaiters();
    this.releaseHolds();
  }

  /** The members' waiters have the same deadline, and they know whether Redis is busy or silent. */
  expire(): void {}

  private isInUseByOthers({ services: { coordinator, grants }, target }: Member): boolean {
    const inUse = target.traits.queue === 'exclusive' && coordinator.isInUse(target.id);
    return inUse && !grants.findHold(this.waiter.flow, target.id);
  }

  /** A caller that does not wait takes no notice of reservations, as `tryLock` on a single lock does not. */
  private termsFor(waitTime: number, answerTime: number): Terms {
    const { reservation, waiter } = this;
    const rank = reservation?.active ? reservation.id : waiter.terms.waitTime > 0 ? UNRESERVED : undefined;
    return { ...waiter.terms, waitTime, answerTime, silent: true, rank };
  }

  private reserve(): void {
    const members = this.members.map(({ target }) => target);
    this.reservation ??= new Reservation(this.services.alarms, members, this.waiter.startedAt, () => {
      // The wait for one member goes on in its usual queue. Any other step ends by itself.
      const [waiting] = this.memberWaiters;
      if (!waiting?.queue || waiting.overdue) return;
      this.cancelMemberWaiters();
      this.wake();
    });
    this.reservation.startOrProlong();
  }

  private cancelMemberWaiters(): void {
    for (const waiter of this.memberWaiters) if (waiter?.queue) waiter.abort(CANCELLED);
  }

  private take(member: Member, terms: Terms, onOutcome: (outcome: Outcome) => void): void {
    const { waiter } = this;
    const own = member.reentrant ? terms : { ...terms, reentrant: false };
    const onError = (error: unknown): void => void (error === CANCELLED || waiter.abort(error));
    this.memberWaiters.push(
      member.services.coordinator.acquire(member.target, own, waiter.flow, onOutcome, onError),
    );
  }

  private waitFor(member: Member, waitTime: number): void {
    this.memberWaiters = [];
    this.take(member, this.termsFor(waitTime, this.waiter.terms.answerTime), (hold) => {
      if (!hold) return this.waiter.timeOut();
      this.holds.push(hold as GrantHold);
      this.tryAll(member);
    });
  }

  private tryAll(held?: Member): void {
    const atOnce = this.termsFor(0, Math.max(this.timeLeft, this.waiter.terms.answerTime));
    const others = held ? this.members.filter((member) => member !== held) : this.members;
    let pending = others.length;
    let firstBusy = Infinity;
    this.memberWaiters = [];
    if (pending === 0) return this.review(undefined, true);
    for (let at = 0; at < others.length && this.waiter.queue; at++) {
      this.take(others[at]!, atOnce, (hold) => {
        if (hold) this.holds.push(hold as GrantHold);
        else firstBusy = Math.min(firstBusy, at);
        if (--pending === 0) this.review(others[firstBusy], held !== undefined);
      });
    }
  }

  private review(busy: Member | undefined, hasWaited: boolean): void {
    const { waiter, holds } = this;
    for (const hold of holds) hold.verify();
    if (!busy && holds.every((hold) => hold.state === 'held')) {
      this.reservation?.end();
      return this.onGranted(holds);
    }
    waiter.lateGrants = busy ? 0 : waiter.lateGrants + 1;
    if (waiter.lateGrants === MAX_LATE_GRANTS) {
      const cause = new Error('taking all members took longer than the lease');
      return waiter.abort(new RedisUnavailableError(waiter.target.name, cause));
    }
    this.busy = busy;
    const wakeups = (this.wakeups ??= new Wakeups(this.services, this));
    const wakeNow = (): void => waiter.queue && this.wake();
    if (busy && this.timeLeft <= 0) {
      wakeups.sleep(RELEASE_WAIT);
      this.releaseHolds(wakeNow);
    } else {
      if (busy && hasWaited) this.reserve();
      this.releaseHolds();
      // Two callers that keep taking each other's member would otherwise go on in step.
      if (++waiter.collisions > FREE_RETRIES)
        wakeups.backOff(waiter.collisions - FREE_RETRIES, LONGEST_BACKOFF);
      else queueMicrotask(wakeNow);
    }
  }

  /** Not on this stack: each waiter in a long queue could be handed a member and release it in turn. */
  private releaseHolds(done?: () => void): void {
    const holds = this.holds.splice(0);
    queueMicrotask(() => releaseAll(holds, done));
  }
}
