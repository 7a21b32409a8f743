// A re-entry that is not recognized waits for its own holder for ever. This explains such a wait.
import { quote } from '../errors.js';
import { clearTimeout, now, setTimeout } from '../util/time.js';
import type { Holding } from './flow.js';

const SUSPICIOUS_WAIT = 5000;
/** A stack costs microseconds, so a crowd of local waiters gets only this many, and then one per interval. */
const BURST = 50;
const INTERVAL = 5;
const FRAMES = 20;
const UNKNOWN_SITE = 'an unknown place';

export interface SelfWaitListener {
  /** Calls with the same `site` need only one warning. */
  selfWait(name: string, site: string, message: string): void;
}

let budgetFullAt = 0;

function mayCapture(): boolean {
  const time = now();
  if (budgetFullAt - time > BURST * INTERVAL) return false;
  budgetFullAt = Math.max(budgetFullAt, time) + INTERVAL;
  return true;
}

function captureStack(): { stack?: unknown } {
  const trace = {};
  const limit = Error.stackTraceLimit;
  Reflect.set(Error, 'stackTraceLimit', FRAMES);
  Error.captureStackTrace(trace);
  Reflect.set(Error, 'stackTraceLimit', limit);
  return trace;
}

/** The first frame of the application: not of this library, of Node or, if there is a choice, of a package. */
function siteIn(stack: unknown): string {
  const frames = [...String(stack).matchAll(/^\s*at (?:async )?(?:.*? \()?(.*):(\d+:\d+)\)?$/gm)];
  const foreign = frames.filter(([, file]) => file !== frames[0]![1] && !file!.startsWith('node:'));
  const frame = foreign.find(([, file]) => !file!.includes('node_modules')) ?? foreign[0];
  // An application that is bundled with the library has only the one file.
  const shown = frame ? [frame] : frames.slice(-3);
  return shown.map(([, file, position]) => `${file}:${position}`).join(' from ') || UNKNOWN_SITE;
}

/** A call that waits behind a hold of its own client. */
export class SelfWait {
  private readonly trace = mayCapture() ? captureStack() : undefined;
  private readonly timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly blocker: Holding,
    name: string,
    listener: SelfWaitListener,
  ) {
    if (!this.trace) return;
    this.timer = setTimeout(() => {
      const explanation = this.explain();
      const waited = `A call has waited ${SUSPICIOUS_WAIT / 1000} s for ${quote(name)}.`;
      if (explanation) listener.selfWait(name, siteIn(this.trace!.stack), `${waited} ${explanation}`);
    }, SUSPICIOUS_WAIT).unref();
  }

  stop(): void {
    clearTimeout(this.timer);
  }

  /** Undefined if the hold has ended, since the wait was then an ordinary one. */
  explain(): string | undefined {
    if (this.blocker.state !== 'held') return undefined;
    const site = this.trace ? siteIn(this.trace.stack) : UNKNOWN_SITE;
    const holder = this.blocker.takenBy?.describe() ?? 'a MultiLock';
    return (
      `It was called at ${site}, and this client has held the lock all that time, through ${holder}. ` +
      'If that holder is waiting for the call, wrap the call in client.bind or hold.run so that it re-enters. ' +
      'If it is not, the wait is right, and starting the call with client.detach says so.'
    );
  }
}
