import type { GrantHold } from '../leases/grant.js';
import type { ChurnMap } from '../util/containers.js';
import { now } from '../util/time.js';
import type { Intent, LeasedPrimitive, Primitive } from './primitive.js';
import { Queue, type QueueServices, SHORT_HOLD } from './queue.js';
import type { Waiter } from './waiter.js';

/** For this long after Redis grants a name, a client keeps it among its own callers. Then others get their turn. */
const HAND_OVER_WINDOW = 15;

/** One queue for all of a client's callers of a name. A local release is handed over to the next of them. */
export abstract class HandOverQueue extends Queue {
  private handOverUntil = 0;

  constructor(
    services: QueueServices,
    primitive: Primitive,
    private readonly registry: ChurnMap<HandOverQueue>,
  ) {
    super(services, primitive);
  }

  /** The first waiter that a release would serve. */
  protected abstract nextInQueue(): Waiter | undefined;

  /** Redis has answered a local release. If that was `resent`, a waiter's attempt may have overtaken it. */
  onReleased(resent: boolean): void {
    if (resent) this.wake();
  }

  closeHandOverWindow(): void {
    this.handOverUntil = 0;
  }

  /** Gives the grant of a hold that has ended to the next waiter, if that needs no call to Redis. */
  passOn({ grant, renewUntil }: GrantHold): boolean {
    const primitive = grant.primitive as LeasedPrimitive;
    if (primitive.traits.handOver !== 'local' || renewUntil !== Infinity) return false;
    const time = now();
    // An extended lease would block others for that long after the successor's crash.
    const extended = grant.leaseLeft(time) > this.services.grants.watchdogTimeout;
    if (extended || primitive.isBoundToHolder?.(grant)) return false;
    const successor = this.successor(primitive.permits, grant.handOverUntil, time);
    if (successor?.target.traits !== primitive.traits) return false;
    if (successor.terms.leaseTime !== undefined || successor.terms.maxHoldTime !== Infinity) return false;
    const hold = grant.addHold(successor.terms, time);
    this.remove(successor);
    // Waiters that joined during the release set no alarm, since they expected the name to be free.
    const wasBusy = this.busy;
    this.busy = true;
    if (!wasBusy && this.waiters.first) this.wakeups.sleep(SHORT_HOLD);
    successor.succeed(hold);
    if (!wasBusy) this.dismissOverdue();
    return true;
  }

  /** Sends a release of `permits`, and right behind it the next waiter's attempt. */
  handOver<T>(permits: number, handOverUntil: number, release: (kept: number) => T): T {
    const successor = this.successor(permits, handOverUntil, now());
    const released = release(successor ? permits : 0);
    if (successor) {
      this.attempt(successor, 'keep');
    } else {
      this.woken = true;
      this.proceed();
    }
    return released;
  }

  protected onGrant(intent: Intent, hold: GrantHold | true, _reply: number, _waiter: Waiter): void {
    if (intent !== 'keep') this.handOverUntil = (hold === true ? now() : hold.acquiredAt) + HAND_OVER_WINDOW;
    // The grant remembers it too, since this queue may be empty and gone by the release.
    if (hold !== true) hold.grant.handOverUntil = this.handOverUntil;
  }

  protected onEmpty(): void {
    this.registry.delete(this.primitive.id);
  }

  /** The next waiter, if it wants just these permits and the hand-over window is open. */
  private successor(permits: number, handOverUntil: number, time: number): Waiter | undefined {
    if (handOverUntil > this.handOverUntil) this.handOverUntil = handOverUntil;
    const waiter = time < this.handOverUntil ? this.nextInQueue() : undefined;
    return waiter?.target.permits === permits ? waiter : undefined;
  }
}
