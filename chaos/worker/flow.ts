// One flow of a worker: it makes one call at a time and records each.
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { LatchworkError } from 'latchwork';
import { type Call, type Journal, now } from '../history.js';
import type { Random } from '../random.js';

/** A hold is watched in about ten steps, each within these bounds. */
const [SHORTEST_STEP, LONGEST_STEP] = [10, 50];
const LONG_HOLD_PERCENT = 4;
let callCount = 0;

export interface Work {
  token?: number;
  /** Random by default. */
  length?: number;
  /** Ends the work before its length has passed. */
  isOver?: () => boolean;
}

export class Flow {
  private id = '';

  constructor(
    readonly random: Random,
    private readonly journal: Journal,
  ) {}

  note(fields: Partial<Call>): void {
    this.journal.note(this.id, fields);
  }

  /** Records a call, and tells whether it succeeded. `run` gives false for "busy". */
  async call(
    subject: Pick<Call, 'operation' | 'names' | 'share' | 'delta' | 'dueTick' | 'hasDefaultLease'>,
    run: () => Promise<unknown>,
  ): Promise<boolean> {
    this.id = `${process.pid}-${++callCount}`;
    this.note({ ...subject, pid: process.pid, askedAt: now() });
    let outcome: string;
    try {
      outcome = (await run()) === false ? 'busy' : 'done';
    } catch (error) {
      outcome = error instanceof LatchworkError ? error.code : String((error as Error).stack);
    }
    this.note({ outcome, settledAt: now() });
    return outcome === 'done';
  }

  /** A critical section. It works in small steps, and stops when it is told of a loss. */
  async work(signal: AbortSignal, { token, length = this.anyLength(), isOver }: Work = {}): Promise<void> {
    const enteredAt = now();
    this.note({ enteredAt, token });
    const step = Math.min(Math.max(length / 10, SHORTEST_STEP), LONGEST_STEP);
    let trustedUntil: number | undefined;
    do {
      // The step counts for when it was due, not for when it ran: by the turn after its timer, any timer
      // that was due before it has fired, however long the process was paused or starved of CPU.
      const due = now() + step;
      await sleep(step);
      await nextTurn();
      if (signal.aborted) break;
      trustedUntil = Math.min(due, now());
    } while (now() < enteredAt + length && !isOver?.());
    this.note({ trustedUntil, leftAt: now(), wasLost: signal.aborted });
  }

  private anyLength(): number {
    return this.random.percent(LONG_HOLD_PERCENT)
      ? this.random.between(500, 4000)
      : this.random.between(1, 30);
  }
}
