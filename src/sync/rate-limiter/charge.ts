import type { Exchange } from '../../redis/call.js';
import { now } from '../../util/time.js';
import { type Channel, Primitive, type Traits } from '../../waiting/primitive.js';
import type { Share } from './joint-request.js';
import type { Declaration, Limit } from './limit.js';

const WAITING: Traits = { kind: 'limiter', queue: 'paced' };
/** One that will not wait has no place in the order. Redis keeps it from what is saved up for a waiter. */
const TRYING: Traits = { kind: 'limiter', queue: 'individual' };

/** One call's request for permits. */
export class Charge extends Primitive {
  /** Of the latest attempt. */
  share: Share | undefined;
  private readonly waitingSince: number | undefined;

  constructor(
    private readonly limit: Limit,
    private readonly declaration: Declaration,
    permits: number,
    waits: boolean,
  ) {
    super(limit.store, waits ? WAITING : TRYING, limit.name, limit.channel, permits);
    this.waitingSince = waits ? now() : undefined;
  }

  /** Permits have no owner. */
  override newOwner(): string {
    return '';
  }

  attempt(): Exchange {
    const waited = this.waitingSince === undefined ? undefined : now() - this.waitingSince;
    return (this.share = this.limit.take(this.declaration, this.permits, waited));
  }

  /** Permits that nobody uses return with the rest. */
  undo(): void {}

  leave(): void {
    this.limit.leave();
  }

  channels(): Channel[] {
    return [{ name: this.limit.channel, key: this.key }];
  }
}
