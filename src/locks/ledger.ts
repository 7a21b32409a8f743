import { type Claim, type Flow, startTracking, stopTracking } from '../ownership/flow.js';
import { GrantHold } from '../leases/grant.js';
import type { HoldState, HoldWatcher } from '../leases/hold.js';
import { LockLostError, LockNotHeldError } from '../errors.js';

/** How long flows are still followed after a refusal, so that a loop that tries again is recognized. */
const RETRY_WINDOW = 250;

/** One call of `lock`, `tryLock` or `withLock`. */
export class LockClaim implements Claim, HoldWatcher {
  hold: HoldState | undefined = undefined;
  /** It was refused or lost, and its flow has not tried the same object again. */
  doubted = false;
  private pending = true;

  constructor(
    readonly ledger: Ledger | undefined,
    /** The flow that made the call. Dropped at the end, or a loop's claims would form a chain. */
    public origin: Flow,
  ) {
    startTracking();
    ledger?.open(origin);
  }

  get over(): boolean {
    return !this.pending && (this.hold?.over ?? true);
  }

  grant(hold: HoldState): void {
    this.pending = false;
    this.hold = hold;
    if (this.ledger) {
      hold.watcher = this;
      this.ledger.add(this);
    } else {
      this.origin = undefined;
    }
    stopTracking();
  }

  refuse(): void {
    this.pending = false;
    this.close(true);
    stopTracking(this.ledger ? RETRY_WINDOW : 0);
  }

  ended(_hold: HoldState, error?: LockLostError): void {
    this.close(error !== undefined);
  }

  private close(doubted: boolean): void {
    this.origin = undefined;
    this.doubted = doubted;
    this.ledger?.close(this);
  }
}

/** What was taken through one lock object, and so whose hold its `unlock()` releases. */
export class Ledger {
  /** The claims whose holds are live, oldest first. */
  private taken: LockClaim[] | undefined = undefined;
  private openClaims = 0;
  /** Flows that were refused or whose hold was lost. Any of them may yet call `unlock()`. */
  private doubts = 0;
  /** Claims have overlapped or a hold was lost, so one `unlock()` too many could meet a stranger's hold. */
  private wary = false;
  private lossUntold = false;

  open(flow: Flow): void {
    if (this.openClaims++ > 0) this.wary = true;
    if (this.doubts > 0) this.forgive(flow);
  }

  add(claim: LockClaim): void {
    if (this.taken) this.taken.push(claim);
    else this.taken = [claim];
  }

  close(claim: LockClaim): void {
    this.openClaims--;
    if (claim.doubted) this.doubts++;
    if (!claim.hold) return;
    if (claim.doubted) this.wary = this.lossUntold = true;
    const taken = this.taken!;
    if (taken.at(-1) === claim) taken.pop();
    else taken.splice(taken.indexOf(claim), 1);
  }

  holdToRelease(flow: Flow, id: string): HoldState | undefined {
    let wasRefused = false;
    let hasReleased = false;
    for (let frame = flow; frame; frame = frame.parent) {
      const { claim } = frame;
      const hold = claim.hold as HoldState | undefined;
      if (!hold) wasRefused ||= this.isDoubted(claim);
      else if (hold.subject.id !== id) continue;
      else if (hold.state === 'released') hasReleased = true;
      else return this.ownHold(flow, hold, wasRefused);
    }
    return this.holdOfUnknownCaller(flow, hasReleased);
  }

  /** Why there was nothing to release. */
  refusal(name: string): Error {
    const lost = this.lossUntold;
    this.lossUntold = false;
    return lost ? new LockLostError(name, 'it ended before this release') : new LockNotHeldError(name);
  }

  /** `hold` is the innermost that the flow is known to have. */
  private ownHold(flow: Flow, hold: HoldState, wasRefused: boolean): HoldState | undefined {
    // Its lease may have ended with no timer run yet.
    hold.verify();
    const takenHere = hold.watcher instanceof LockClaim && hold.watcher.ledger === this;
    // An `unlock()` in the `finally` of a failed re-entry is not meant for the hold around it.
    if (wasRefused && !(takenHere && hold.innermost)) return undefined;
    if (hold.error) this.lossUntold = false;
    // A helper may have re-entered for the caller, through this object.
    const last = this.taken?.at(-1);
    const isHelpers = last && last.origin === flow && last.hold!.acquiredAt >= hold.acquiredAt;
    return !takenHere && isHelpers ? last.hold : hold;
  }

  /**
   * The caller is no owner, but a helper or an earlier callback may have taken the lock for it through this
   * very object. That is believed only where no other flow has a reason to call `unlock()`.
   */
  private holdOfUnknownCaller(flow: Flow, hasReleased: boolean): HoldState | undefined {
    const { taken = [] } = this;
    const last = taken.at(-1);
    // If its lease has ended, this raises a doubt.
    last?.hold!.verify();
    if (!last || this.doubts > 0 || (hasReleased && this.wary && last.origin !== flow)) return undefined;
    // One reader's hold can stand in for another's only if all are renewed alike.
    const expires = ({ hold }: LockClaim): boolean => hold instanceof GrantHold && hold.renewUntil < Infinity;
    return taken.length > 1 && last.hold!.subject.kind === 'read' && taken.some(expires)
      ? undefined
      : last.hold;
  }

  /** A flow that tries again has moved on from its refusal or its lapsed lease. */
  private forgive(flow: Flow): void {
    for (let frame = flow; frame; frame = frame.parent) {
      const { claim } = frame;
      if (!this.isDoubted(claim) || !claim.over) continue;
      (claim as LockClaim).doubted = false;
      if (--this.doubts === 0) this.lossUntold = false;
      return;
    }
  }

  private isDoubted(claim: Claim): boolean {
    return claim instanceof LockClaim && claim.ledger === this && claim.doubted;
  }
}
