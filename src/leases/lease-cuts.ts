import { now } from '../util/time.js';

/**
 * One grant's requests to shorten its lease. A renewal that is under way at the same time may reach Redis
 * before such a cut, whichever was sent first, so it counts only for as long as the cut would leave.
 */
export class LeaseCuts {
  /** A cut that fails stays among these, since it may yet run. */
  private unanswered = 0;
  private lastAnswerAt = 0;
  private shortest = Infinity;
  private followers: (() => void)[] = [];

  /** Gives what to call when Redis has answered. */
  begin(lease: number): () => void {
    this.unanswered++;
    this.shortest = Math.min(this.shortest, lease);
    return () => {
      this.lastAnswerAt = now();
      if (--this.unanswered === 0) for (const follower of this.followers.splice(0)) follower();
    };
  }

  /** How much of `lease` is certain, if it was asked for at `sentAt`. */
  limit(sentAt: number, lease: number): number {
    return this.unanswered > 0 || sentAt < this.lastAnswerAt ? Math.min(lease, this.shortest) : lease;
  }

  afterAll(follower: () => void): void {
    if (this.unanswered > 0) this.followers.push(follower);
    else follower();
  }
}
