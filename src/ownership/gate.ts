// Would-be re-entries wait here until the holder waits for them. Only the innermost hold of a lock lets
// anyone in, so the holder's parallel branches enter one at a time.
import { List } from '../util/containers.js';
import { clearTimeout, now, setImmediate, setTimeout } from '../util/time.js';
import { Search } from './awaited.js';
import { expectConfirmation } from './backstop.js';
import { Claim } from './claim.js';
import type { Flow, Frame, Holder, Holding, Step } from './flow.js';
import { countObservers } from './tracking.js';
import { holdersOf } from './vouching.js';

/** How long a call that is probably awaited waits for its rivals to finish, which would make that certain. */
const PATIENCE = 250;

/** A call that would re-enter. */
export interface Caller {
  /** Its claim's flow. */
  readonly flow: Flow;
  /** It does not wait. */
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

interface Ticket<C> {
  readonly caller: C;
  readonly line: Line<C>;
  readonly step: Step | undefined;
  readonly holders: Holder[];
  /** How many reviews there had been when it came. */
  readonly round: number;
  doubtedSince: number;
  previous: Ticket<C> | undefined;
  next: Ticket<C> | undefined;
}

/** The callers that would re-enter one hold. */
class Line<C> extends List<Ticket<C>> {
  /** Where the next search starts: beside the last success, so that no order of entry is quadratic. */
  resume: Ticket<C> | undefined;
  /** The frames of the hold, which report when their flow has run. */
  readonly frames = new Set<Frame>();
}

export class Gate<C extends Caller> {
  private readonly lines = new Map<Holding, Line<C>>();
  private readonly tickets = new Map<C, Ticket<C>>();
  private newcomers: C[] = [];
  private scheduled = false;
  private reviews = 0;
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly keeper: Gatekeeper<C>) {}

  join(caller: C, outer: Holding): void {
    const line = this.lines.get(outer) ?? new Line<C>();
    this.lines.set(outer, line);
    const isOuter = (hold: Holding): boolean => hold.find(this.keeper.lockId) === outer;
    const step = Claim.of(caller.flow)?.step;
    const holders = holdersOf(caller.flow, isOuter);
    const ticket = {
      caller,
      line,
      step,
      holders,
      round: this.reviews,
      doubtedSince: Infinity,
      previous: undefined,
      next: undefined,
    };
    for (let frame = caller.flow; frame; frame = frame.parent) {
      if (!frame.entry.hold || !isOuter(frame.entry.hold)) continue;
      (frame.observers ??= new Set()).add(this.reviewSoon);
      line.frames.add(frame);
    }
    if (step) step.queued++;
    countObservers(1);
    line.push(ticket);
    this.tickets.set(caller, ticket);
    if (caller.overdue) this.newcomers.push(caller);
    this.reviewSoon();
  }

  leave(caller: C): void {
    const ticket = this.tickets.get(caller);
    if (!ticket) return;
    const { line, step } = ticket;
    if (step) step.queued--;
    countObservers(-1);
    if (line.resume === ticket) line.resume = ticket.previous;
    line.remove(ticket);
    this.tickets.delete(caller);
    if (this.tickets.size === 0) clearTimeout(this.timer);
  }

  /** To be called when any hold of the lock has ended. */
  onHoldEnded(): void {
    for (const [hold, line] of this.lines) {
      if (hold.state === 'held') continue;
      this.lines.delete(hold);
      for (const frame of line.frames) frame.observers!.delete(this.reviewSoon);
      while (line.first) {
        const { caller } = line.first;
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
    if (this.scheduled || !(this.newcomers.length > 0 || this.nextInLine())) return;
    this.scheduled = true;
    setImmediate(() => this.review());
  };

  /** The first of those who wait for the innermost hold. */
  private nextInLine(): Ticket<C> | undefined {
    const outer = this.keeper.innermost();
    return outer && this.lines.get(outer)?.first;
  }

  private review(): void {
    this.scheduled = false;
    this.reviews++;
    this.admitOne();
    const { newcomers } = this;
    this.newcomers = [];
    for (const caller of newcomers) {
      if (!this.tickets.has(caller)) continue;
      this.leave(caller);
      this.keeper.refuse(caller);
    }
  }

  private admitOne(): void {
    const line = this.nextInLine()?.line;
    if (!line) return;
    const outer = this.keeper.innermost()!;
    outer.verify();
    if (outer.state !== 'held') return;
    const search = new Search();
    const time = now();
    const start = line.resume ?? line.first;
    let doubtedSince = Infinity;
    for (let ticket = start; ticket;) {
      if (this.tryAdmit(ticket, outer, search, time)) return;
      if (ticket.doubtedSince + PATIENCE > time) doubtedSince = Math.min(doubtedSince, ticket.doubtedSince);
      ticket = ticket.next ?? line.first;
      if (ticket === start) break;
    }
    clearTimeout(this.timer);
    if (doubtedSince < Infinity) this.timer = setTimeout(this.reviewSoon, doubtedSince + PATIENCE - time + 1);
  }

  private tryAdmit(ticket: Ticket<C>, outer: Holding, search: Search, time: number): boolean {
    const { caller, step, holders } = ticket;
    if (!step || ticket.round === this.reviews) return false;
    search.doubted = false;
    let guesses = search.pathTo(holders, step, 'proven');
    const proven = guesses !== undefined;
    if (!proven && search.doubted) {
      ticket.doubtedSince = Math.min(ticket.doubtedSince, time);
      if (caller.overdue || time >= ticket.doubtedSince + PATIENCE)
        guesses = search.pathTo(holders, step, 'likeliest');
    }
    if (!guesses) return false;
    ticket.line.resume = ticket;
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
