import type { Exchange } from '../../redis/call.js';
import { COLLISION, FINAL_REFUSAL } from '../../waiting/primitive.js';
import { tickTooFarAhead } from './tick.js';

// The replies of run.lua. One below zero is the time that a run which is going may still take.
/** Another caller's start is written, and may yet be undone. */
const UNDECIDED = 0;
const GO = 1;
const SKIP = 2;
const TICK_AHEAD = 3;

/** One attempt to start a run: requests that go out one after the other, for as long as Redis says GO. */
export class Start implements Exchange {
  skipped = false;
  private request: Exchange;

  constructor(private readonly steps: (() => Exchange)[]) {
    this.request = steps.shift()!();
  }

  get sentAt(): number {
    return this.request.sentAt;
  }

  get fault(): Error | undefined {
    return this.request.fault;
  }

  listen(onReply: (reply: number) => void, onError: (error: Error) => void): void {
    this.request.listen((reply) => {
      if (reply === GO && this.steps.length > 0) {
        this.request = this.steps.shift()!();
        return this.listen(onReply, onError);
      }
      if (reply === TICK_AHEAD) return onError(tickTooFarAhead());
      if (reply === UNDECIDED) return onReply(COLLISION);
      this.skipped = reply === SKIP;
      onReply(this.skipped ? FINAL_REFUSAL : reply);
    }, onError);
  }

  cancel(): void {
    this.request.cancel();
  }
}
