// Would-be re-entries wait here until the holder waits for them. Only the innermost hold of a lock lets
// anyone in, so the holder's parallel branches enter one at a time.
import { List } from '../util/containers.js';
import { clearTimeout, now, setImmediate, setTimeout } from '../util/time.js';
import { Search } from './awaited.js';
import { expectConfirmation } from './backstop.js';
import { Claim } from './claim.js';
import type { Flow, Frame, Holder, Holding, Step } from './flow.js';
import { countObservers } from './tracking.js';
import { holdersOf } from './overrides.js';

/** A call that is only probably awaited waits this long for the holder's other work to end, which would prove it. */
const WAIT_FOR_PROOF = 250;

/** A call that would re-enter. */
export interface Caller {
  /** Its claim's flow. */
  readonly flow: Flow;
  /** Its `waitTime` is used up, so it enters at the next review or is refused. */
  readonly overdue: boolean;
}

/** The lock behind a gate. Each callback is given a caller that has left the gate. */
export interface Gatekeeper<C extends Caller> {
  readonly lockId: string;
  innermost(): Holding | undefined;
  /** Returns the nested hold, if it makes one. */
  enter(caller: C, outer: Holding): Holding | undefined;
  /** The caller cannot enter now, and does not wait. */
  refuse(caller: C): void;
  /** The hold that it would have re-entered has ended. */
  sendAway(caller: C): void;
  /** The holder went on while a nested call was inside, or without waiting for it. */
  lose(reason: string): void;
}

const MISTAKE =
  'a call re-entered it, and the holder then went on without waiting for that call. Await the call, or ' +
  'start it with client.detach; if the holder does wait for it, wrap it in client.bind';

/** A caller that waits at the gate. */
interface Applicant<C> {
  readonly caller: C;
  readonly applicants: Applicants<C>;
  readonly step: Step | undefined;
  readonly holders: Holder[];
  /** How many reviews there had been when it came. */
  readonly reviewsBefore: number;
  /** Since when it has seemed to be awaited, without proof. */
  unprovenSince: number;
  previous: Applicant<C> | undefined;
  next: Applicant<C> | undefined;
}

/** The callers that would re-enter one hold. */
class Applicants<C> extends List<Applicant<C>> {
  /** Where the next search starts: beside the last to enter. Starting at the first each time could be quadratic. */
  resume: Applicant<C> | undefined;
  /** The frames of the hold, which report when their flow has run. */
  readonly frames = new Set<Frame>();
}

export class Gate<C extends Caller> {
  private readonly byHold = new Map<Holding, Applicants<C>>();
  private readonly byCaller = new Map<C, Applicant<C>>();
  /** Callers that may not wait, and get one review. */
  private overdue: C[] = [];
  private scheduled = false;
  private reviews = 0;
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly keeper: Gatekeeper<C>) {}

  join(caller: C, outer: Holding): void {
    const applicants = this.byHold.get(outer) ?? new Applicants<C>();
    this.byHold.set(outer, applicants);
    const isOuter = (hold: Holding): boolean => hold.find(this.keeper.lockId) === outer;
    const step = Claim.of(caller.flow)?.step;
    const holders = holdersOf(caller.flow, isOuter);
    const applicant = {
      caller,
      applicants,
      step,
      holders,
      reviewsBefore: this.reviews,
      unprovenSince: Infinity,
      previous: undefined,
      next: undefined,
    };
    for (let frame = caller.flow; frame; frame = frame.parent) {
      if (!frame.entry.hold || !isOuter(frame.entry.hold)) continue;
      (frame.observers ??= new Set()).add(this.reviewSoon);
      applicants.frames.add(frame);
    }
    if (step) step.queued++;
    countObservers(1);
    applicants.push(applicant);
    this.byCaller.set(caller, applicant);
    if (caller.overdue) this.overdue.push(caller);
    this.reviewSoon();
  }

  leave(caller: C): void {
    const applicant = this.byCaller.get(caller);
    if (!applicant) return;
    const { applicants, step } = applicant;
    if (step) step.queued--;
    countObservers(-1);
    if (applicants.resume === applicant) applicants.resume = applicant.previous;
    applicants.remove(applicant);
    this.byCaller.delete(caller);
    if (this.byCaller.size === 0) clearTimeout(this.timer);
  }

  /** To be called when any hold of the lock has ended. */
  onHoldEnded(): void {
    for (const [hold, applicants] of this.byHold) {
      if (hold.state === 'held') continue;
      this.byHold.delete(hold);
      for (const frame of applicants.frames) frame.observers!.delete(this.reviewSoon);
      while (applicants.first) {
        const { caller } = applicants.first;
        this.leave(caller);
        this.keeper.sendAway(caller);
      }
    }
    // At once, so that the next branch's entry goes to Redis together with this release.
    this.admitOne();
    this.reviewSoon();
  }

  /** Not at once: who waits for what is known only when all pending promise callbacks have run. */
  private readonly reviewSoon = (): void => {
    if (this.scheduled || !(this.overdue.length > 0 || this.firstApplicant())) return;
    this.scheduled = true;
    setImmediate(() => this.review());
  };

  /** The first of those who wait for the innermost hold. */
  private firstApplicant(): Applicant<C> | undefined {
    const outer = this.keeper.innermost();
    return outer && this.byHold.get(outer)?.first;
  }

  private review(): void {
    this.scheduled = false;
    this.reviews++;
    this.admitOne();
    const { overdue } = this;
    this.overdue = [];
    for (const caller of overdue) {
      if (!this.byCaller.has(caller)) continue;
      this.leave(caller);
      this.keeper.refuse(caller);
    }
  }

  private admitOne(): void {
    const applicants = this.firstApplicant()?.applicants;
    if (!applicants) return;
    const outer = this.keeper.innermost()!;
    outer.verify();
    if (outer.state !== 'held') return;
    const search = new Search();
    const time = now();
    const start = applicants.resume ?? applicants.first;
    let unprovenSince = Infinity;
    for (let applicant = start; applicant;) {
      if (this.tryAdmit(applicant, outer, search, time)) return;
      if (applicant.unprovenSince + WAIT_FOR_PROOF > time)
        unprovenSince = Math.min(unprovenSince, applicant.unprovenSince);
      applicant = applicant.next ?? applicants.first;
      if (applicant === start) break;
    }
    clearTimeout(this.timer);
    if (unprovenSince < Infinity)
      this.timer = setTimeout(this.reviewSoon, unprovenSince + WAIT_FOR_PROOF - time + 1);
  }

  private tryAdmit(applicant: Applicant<C>, outer: Holding, search: Search, time: number): boolean {
    const { caller, step, holders } = applicant;
    if (!step || applicant.reviewsBefore === this.reviews) return false;
    search.lackedProof = false;
    let guesses = search.pathTo(holders, step, 'proven');
    const proven = guesses !== undefined;
    if (!proven && search.lackedProof) {
      applicant.unprovenSince = Math.min(applicant.unprovenSince, time);
      if (caller.overdue || time >= applicant.unprovenSince + WAIT_FOR_PROOF)
        guesses = search.pathTo(holders, step, 'likeliest');
    }
    if (!guesses) return false;
    applicant.applicants.resume = applicant;
    this.leave(caller);
    const nested = this.keeper.enter(caller, outer);
    // A caller that makes no nested hold keeps nobody else out.
    if (!nested) this.reviewSoon();
    const lose = (): void => {
      if (outer.state === 'held') this.keeper.lose(MISTAKE);
    };
    expectConfirmation(step, guesses, proven, { outer, nested, holders, lose });
    return true;
  }
}
