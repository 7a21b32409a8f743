import type { Flow } from '../ownership/flow.js';
import type { GrantHold } from '../core/grant-hold.js';
import { findHold } from '../core/hold.js';
import type { Terms } from '../options.js';
import type { LeasedPrimitive } from '../core/primitive.js';
import { RedisUnavailableError } from '../errors.js';
import { now, sleep } from '../util/time.js';
import { releaseAll } from './multi-hold.js';
import type { PrimitiveLock } from './single-lock.js';

const LONGEST_BACKOFF = 50;
const MAX_LATE_ROUNDS = 3;
const RELEASE_WAIT = 100;

export type Member = PrimitiveLock<LeasedPrimitive>;

/** One call of a MultiLock. It tries all members at once. If one is busy it lets go, waits for that one, and tries again. */
export class Gathering {
  private readonly end: number;
  private rounds = 0;
  private lateRounds = 0;
  private failure: { reason: unknown } | undefined;

  constructor(
    private readonly members: readonly Member[],
    private readonly terms: Terms,
    private readonly flow: Flow,
    private readonly onOutcome: (holds: GrantHold[] | undefined) => void,
    private readonly onError: (error: unknown) => void,
  ) {
    this.end = now() + terms.waitTime;
  }

  start(): void {
    // Trying the others would only take them from under this client's own holder's heir.
    const busy = this.terms.waitTime > 0 && this.members.find((member) => this.isWantedHere(member));
    if (busy) this.waitFor(busy, this.terms.waitTime);
    else this.tryAll();
  }

  private isWantedHere({ engine, id, primitive }: Member): boolean {
    const wanted = engine.rooms.sharedRoom(id) ?? engine.grantsOf(id);
    return primitive.traits.queue === 'exclusive' && wanted !== undefined && !findHold(this.flow, engine, id);
  }

  private waitFor(member: Member, waitTime: number): void {
    member.take(
      { ...this.terms, waitTime },
      this.flow,
      (hold) => (typeof hold === 'boolean' ? this.onOutcome(undefined) : this.tryAll(member, hold)),
      this.onError,
    );
  }

  private tryAll(awaited?: Member, itsHold?: GrantHold): void {
    const { members, terms } = this;
    const atOnce = { ...terms, waitTime: 0, answerTime: Math.max(this.end - now(), terms.answerTime) };
    const holds = new Array<GrantHold | undefined>(members.length);
    let pending = members.length;
    members.forEach((member, at) => {
      const settle = (hold: GrantHold | boolean): void => {
        holds[at] = typeof hold === 'boolean' ? undefined : hold;
        if (--pending === 0) this.review(holds);
      };
      if (member === awaited) return settle(itsHold!);
      member.take(atOnce, this.flow, settle, (reason) => {
        this.failure ??= { reason };
        settle(false);
      });
    });
  }

  private review(holds: (GrantHold | undefined)[]): void {
    for (const hold of holds) hold?.verify();
    if (holds.every((hold) => hold?.state === 'held')) this.onOutcome(holds as GrantHold[]);
    else this.retreat(holds).catch(this.onError);
  }

  private async retreat(holds: (GrantHold | undefined)[]): Promise<void> {
    // Not on this stack: each waiter in a long line could get a member and let go of it in turn.
    await Promise.resolve();
    const released = new Promise((resolve) =>
      releaseAll(
        holds.filter((hold) => hold !== undefined),
        resolve,
      ),
    );
    if (this.failure) throw this.failure.reason;
    const busy = this.members[holds.indexOf(undefined)];
    this.lateRounds = busy ? 0 : this.lateRounds + 1;
    if (this.lateRounds === MAX_LATE_ROUNDS) {
      throw new RedisUnavailableError(
        this.members[0]!.name,
        new Error('taking all members took longer than the lease'),
      );
    }
    // Two that keep taking each other's member would otherwise go on in step.
    const backoff = Math.min(2 ** this.rounds++ / 4, LONGEST_BACKOFF, this.end - now());
    if (backoff >= 1) await sleep(Math.random() * backoff);
    if (!busy) return this.tryAll();
    const waitTime = this.end - now();
    if (waitTime > 0) return this.waitFor(busy, waitTime);
    // The caller may well try one of the other members next.
    await Promise.race([released, sleep(RELEASE_WAIT, undefined, { ref: false })]);
    this.onOutcome(undefined);
  }
}
