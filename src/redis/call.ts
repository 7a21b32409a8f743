import { RedisUnavailableError } from '../errors.js';
import { type Linked, List } from '../util/containers.js';
import { noop } from '../util/noop.js';
import { clearInterval, now, setInterval } from '../util/time.js';
import type { Operation } from './scripts/script.js';

/** A request under way. It settles later than the code that made it, and at most once. */
export interface Exchange<Reply = number> {
  /** When it last left for Redis, or 0 if it never has. */
  readonly sentAt: number;
  /** The last passing fault that it met. With one, it may have run more than once. */
  readonly fault: Error | undefined;
  /** Callbacks, since a promise would be a measurable part of the cost of a lock and unlock. */
  listen(onReply: (reply: Reply) => void, onError: (error: Error) => void): void;
  /** It will not settle, nor be sent again. If it runs at all, it runs before any later request. */
  cancel(): void;
}

export function replyOf<Reply>(exchange: Exchange<Reply>): Promise<Reply> {
  return new Promise((resolve, reject) => exchange.listen(resolve, reject));
}

/** One operation on its way through the transport. */
export class Call<Reply = unknown> implements Exchange<Reply>, Linked<Call> {
  sentAt = 0;
  firstSentAt = 0;
  /** It ran, but the replicas did not confirm it: where, and when that copy was sent. */
  lastRun: { readonly runId: string; readonly sentAt: number } | undefined = undefined;
  /** On the clock of `PendingCalls`. */
  expiresAt = 0;
  /** How long it may go on past `expiresAt`, because it met a pause. */
  extraTime = 0;
  fault: Error | undefined = undefined;
  done = false;
  /** The Cluster slot of its keys, once that matters. */
  slot = -1;
  /** It travels by itself, since one forbidden or migrating key fails a whole batch. */
  unbatched = false;
  /** It follows an ASK redirection. */
  asking = false;
  previous: Call | undefined = undefined;
  next: Call | undefined = undefined;
  /** Turns the script's reply into the caller's. */
  decode: ((reply: number) => Reply) | undefined = undefined;
  private onReply: (reply: never) => void = noop;
  private onError: (error: Error) => void = noop;

  constructor(
    private readonly pending: PendingCalls,
    readonly operation: Operation,
    readonly objectName: string,
    readonly keys: readonly string[],
    readonly args: readonly string[],
  ) {}

  listen(onReply: (reply: Reply) => void, onError: (error: Error) => void): void {
    this.onReply = onReply;
    this.onError = onError;
  }

  cancel(): void {
    if (this.done) return;
    this.done = true;
    this.pending.remove(this);
  }

  resolve(reply: unknown): void {
    if (this.done) return;
    this.cancel();
    this.onReply((this.decode ? this.decode(reply as number) : reply) as never);
  }

  reject(error: Error): void {
    if (this.done) return;
    this.cancel();
    this.onError(error);
  }
}

const TICK = 25;

/**
 * Every call that has not settled. Rejects each once its time is up, and until then keeps the process alive. A call
 * with no limit is the watchdog's, for which nobody waits.
 */
export class PendingCalls extends List<Call> {
  /** Stands still while the event loop is blocked, so that our own pause is not taken for an outage. */
  private clock = 0;
  private ticker: NodeJS.Timeout | undefined = undefined;

  add(call: Call, timeout: number): void {
    call.expiresAt = this.clock + timeout + TICK;
    this.push(call);
    if (timeout < Infinity) this.ticker ??= this.startClock();
  }

  private startClock(): NodeJS.Timeout {
    let lastTickAt = now();
    return setInterval(() => {
      const time = now();
      this.clock += Math.min(time - lastTickAt, 4 * TICK);
      lastTickAt = time;
      this.expire();
    }, TICK);
  }

  private expire(): void {
    const expired: Call[] = [];
    for (let call = this.first; call; call = call.next) {
      if (call.expiresAt + call.extraTime <= this.clock) expired.push(call);
    }
    for (const call of expired) call.reject(new RedisUnavailableError(call.objectName, call.fault));
    let limited = this.first;
    while (limited?.expiresAt === Infinity) limited = limited.next;
    if (!limited) this.stop();
  }

  stop(): void {
    clearInterval(this.ticker);
    this.ticker = undefined;
  }
}
