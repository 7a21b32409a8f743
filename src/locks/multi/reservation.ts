import { Alarm, type Alarms } from '../../util/alarms.js';
import { now } from '../../util/time.js';
import { reservationId } from '../../waiting/line/reservations.js';
import type { LockPrimitive } from '../lock.js';

/** Redis drops a reservation after three times this long. */
const REFRESH_INTERVAL = 200;
const SHORTEST_RESERVATION = 1000;

/** For each member's id, the oldest reservation that its client has on it. */
const oldest = new Map<string, Reservation>();

/** Keeps new callers off a MultiLock's members, so that each stays free once its present holder is done. */
export class Reservation extends Alarm {
  readonly id: string;
  private endsAt = 0;

  constructor(
    private readonly alarms: Alarms,
    private readonly members: readonly LockPrimitive[],
    private readonly waitingSince: number,
    private readonly onExpiry: () => void,
  ) {
    super();
    this.id = reservationId(waitingSince);
  }

  get active(): boolean {
    return this.endsAt > 0;
  }

  /**
   * Lasts twice as long as the wait so far. That outlasts the holds that have made it wait, yet a member that
   * is held for good does not block the others for good.
   */
  startOrProlong(): void {
    const time = now();
    const wasActive = this.active;
    // Of a crowd of local callers only the oldest reserves, or every release would wake them all.
    const yields = ({ id }: LockPrimitive): boolean =>
      (oldest.get(id) ?? this).waitingSince < this.waitingSince;
    if (!wasActive && this.members.some(yields)) return;
    this.endsAt = time + Math.max(2 * (time - this.waitingSince), SHORTEST_RESERVATION);
    if (wasActive) return;
    for (const { id } of this.members) oldest.set(id, this);
    this.refresh();
  }

  ring(): void {
    if (now() < this.endsAt) return this.refresh();
    this.end();
    this.onExpiry();
  }

  end(): void {
    if (!this.active) return;
    this.endsAt = 0;
    this.alarms.clear(this);
    for (const member of this.members) {
      if (oldest.get(member.id) === this) oldest.delete(member.id);
      member.unreserve(this.id);
    }
  }

  private refresh(): void {
    for (const member of this.members) member.reserve(this.id);
    this.alarms.set(this, now() + REFRESH_INTERVAL);
  }
}
