import type { EventEmitter } from 'eventemitter3';
import type { LockLostError } from '../errors.js';
import type { ClientEvents, WaitEvent, Warner, Warning, WarningCode } from '../events.js';
import { BACKGROUND, captureContext, type Context } from '../util/context.js';
import { now } from '../util/time.js';
import { outsideAnyFlow } from '../ownership/index.js';

export type Subject = Readonly<Pick<WaitEvent, 'name' | 'kind'>>;

/** Emits the client's events: in their caller's context but outside any flow, and whatever a listener throws. */
export class Reporter implements Warner {
  private readonly warned = new Set<WarningCode>();
  private readonly selfWaitSites = new Set<string>();

  constructor(private readonly emitter: EventEmitter<ClientEvents>) {}

  /** The present context, for the events of a call that is starting. Nothing is kept unless someone listens. */
  callerContext(): Context {
    const { emitter } = this;
    const listeners =
      emitter.listenerCount('acquired') +
      emitter.listenerCount('timeout') +
      emitter.listenerCount('released') +
      emitter.listenerCount('lost');
    return listeners > 0 ? captureContext() : BACKGROUND;
  }

  waited(event: 'acquired' | 'timeout', subject: Subject, since: number, context: Context): void {
    if (this.emitter.listenerCount(event) === 0) return;
    this.emit(event, { name: subject.name, kind: subject.kind, waitTime: now() - since }, context);
  }

  released(subject: Subject, since: number, context: Context): void {
    if (this.emitter.listenerCount('released') === 0) return;
    this.emit('released', { name: subject.name, kind: subject.kind, holdTime: now() - since }, context);
  }

  lost(
    { name, kind }: Subject,
    since: number,
    error: LockLostError,
    expected: boolean,
    context: Context,
  ): void {
    const heard = this.emit('lost', { name, kind, holdTime: now() - since, error }, context);
    if (!heard && !expected)
      process.emitWarning(error.message, { type: 'LatchworkWarning', code: error.code });
  }

  warn(warning: Warning): void {
    if (!this.emit('warning', warning, BACKGROUND)) {
      process.emitWarning(warning.message, { type: 'LatchworkWarning', code: warning.code });
    }
  }

  warnOnce(warning: Warning): void {
    if (this.warned.has(warning.code)) return;
    this.warned.add(warning.code);
    this.warn(warning);
  }

  selfWait(name: string, site: string, message: string): void {
    if (this.selfWaitSites.has(site)) return;
    this.selfWaitSites.add(site);
    this.warn({ code: 'SELF_WAIT', name, message });
  }

  private emit<Event extends keyof ClientEvents>(
    event: Event,
    payload: ClientEvents[Event][0],
    context: Context,
  ): boolean {
    try {
      const emit = (): boolean => (this.emitter as unknown as EventEmitter).emit(event, payload);
      return context.runInAsyncScope(() => outsideAnyFlow(emit));
    } catch (error) {
      // A warning that its own listener could not take goes to the process instead.
      if (event === 'warning') return false;
      const detail = error instanceof Error ? `: ${error.message}` : '';
      this.warn({ code: 'LISTENER_THREW', message: `A listener for '${event}' threw${detail}` });
      return true;
    }
  }
}
