// Callers of one limiter that ask in the same tick share one request, so Redis does the work of one.
import type { Call, Exchange } from '../../redis/call.js';
import { noop } from '../../util/noop.js';
import { now } from '../../util/time.js';
import { LARGEST_ROUND } from '../../waiting/paced-queue.js';
import { FINAL_REFUSAL } from '../../waiting/primitive.js';

/** A request that cannot leave is not joined for long, since its callers share its time to ride out an outage. */
const OPEN_FOR = 100;
/** Where the total and the sizes are among the arguments, after the receipt's two. */
const TOTAL = 2;
const SIZES = 3;
const ABOVE_RATE = -1;

/** One caller's part of a joint request. */
export class Share implements Exchange {
  /** The permits that were left after it. */
  remaining = 0;
  /** Set if it was refused for now. */
  retryAfter = 0;
  /** Set if it asked for more than this rate, which is 0 if there is no limiter. */
  exceededRate: number | undefined;
  cancelled = false;
  onReply: (reply: number) => void = noop;
  onError: (error: Error) => void = noop;

  constructor(
    private readonly request: JointRequest,
    public permits: number,
  ) {}

  get sentAt(): number {
    return this.request.call.sentAt;
  }

  get fault(): Error | undefined {
    return this.request.call.fault;
  }

  listen(onReply: (reply: number) => void, onError: (error: Error) => void): void {
    this.onReply = onReply;
    this.onError = onError;
  }

  cancel(): void {
    if (this.cancelled) return;
    this.cancelled = true;
    this.request.withdraw(this);
  }
}

export class JointRequest {
  private readonly createdAt = now();
  private shares: Share[] = [];
  private live = 0;
  private total = 0;

  /** `call` has not left yet. `onAnswer` comes before any caller is told. */
  constructor(
    readonly call: Call<number | string>,
    private readonly onAnswer: () => void,
  ) {
    call.listen(
      (reply) => this.answer(reply),
      (error) => {
        for (const share of this.end()) if (!share.cancelled) share.onError(error);
      },
    );
  }

  get isOpen(): boolean {
    const { call } = this;
    if (call.sentAt > 0 || call.done || this.shares.length >= LARGEST_ROUND) return false;
    return !call.fault && now() - this.createdAt < OPEN_FOR;
  }

  /** For the first caller, whose permits the call was made with, and then while it is open. */
  add(permits: number): Share {
    const share = new Share(this, permits);
    this.live++;
    this.total += permits;
    if (this.shares.push(share) > 1) this.rewrite(`${this.call.args[SIZES]} ${permits}`);
    return share;
  }

  /** Once the request has left, the permits are charged all the same. */
  withdraw(share: Share): void {
    if (--this.live === 0) return this.call.cancel();
    if (this.call.sentAt > 0 || this.call.done) return;
    this.total -= share.permits;
    share.permits = 0;
    this.rewrite(this.shares.map(({ permits }) => permits).join(' '));
  }

  private rewrite(sizes: string): void {
    const args = this.call.args as string[];
    args[TOTAL] = String(this.total);
    args[SIZES] = sizes;
  }

  private end(): Share[] {
    const { shares } = this;
    this.shares = [];
    return shares;
  }

  private answer(reply: number | string): void {
    this.onAnswer();
    const fields = typeof reply === 'string' ? reply.split(' ').map(Number) : undefined;
    let free = fields ? fields[1]! : (reply as number) - 1;
    this.end().forEach((share, at) => {
      const answer = fields ? fields[at + 2]! : 0;
      if (answer === 0) free -= share.permits;
      else if (answer === ABOVE_RATE) share.exceededRate = fields![0];
      else share.retryAfter = answer;
      share.remaining = free;
      if (share.cancelled) return;
      share.onReply(answer === 0 ? free + 1 : answer === ABOVE_RATE ? FINAL_REFUSAL : -answer);
    });
  }
}
