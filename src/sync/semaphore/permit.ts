// One permit of an expirable semaphore.
import type { Grant, GrantHold } from '../../leases/grant.js';
import { type LeaseContext, LeaseHandle } from '../../leases/hold.js';
import type { Exchange } from '../../redis/call.js';
import { randomId } from '../../util/ids.js';
import { now } from '../../util/time.js';
import type { Traits } from '../../waiting/primitive.js';
import { TRACE } from './operations.js';
import type { PermitCounter } from './permit-counter.js';
import { LeasedPermits } from './permits.js';

const TRAITS: Traits = { kind: 'permit', queue: 'counting', handOver: 'local' };
const SERIAL_DIGITS = 4;
const SERIALS = 36 ** SERIAL_DIGITS;
/** Microseconds that Redis's clock surely counts in one of our milliseconds. */
const LEAST_MICROS = 990;

let prefix = '';
let serial = SERIALS;

/** Redisson wants 16 bytes. Ours are ASCII, so that they travel as text. */
export function newPermitOwner(): string {
  if (serial === SERIALS) [prefix, serial] = [randomId(), 0];
  return prefix + (serial++).toString(36).padStart(SERIAL_DIGITS, '0');
}

export class ExpirablePermit extends LeasedPermits {
  private idIsKnown = false;
  /** A hold that is expected to end in another process. */
  private handedOut: GrantHold | undefined;

  constructor(counter: PermitCounter) {
    super(counter, 1, TRAITS);
  }

  override newOwner(): string {
    return newPermitOwner();
  }

  /** Whoever knows a grant's id can release it, so such a grant must not become another holder's. */
  override isBoundToHolder(_grant: Grant): boolean {
    return this.idIsKnown;
  }

  /** The application has the id of `hold`. With a fixed lease and no callback, any process may now end it. */
  reveal(hold: GrantHold): void {
    this.idIsKnown = true;
    if (hold.renewUntil > 0 || hold.scoped) return;
    this.handedOut = hold;
    hold.watcher = {
      ended: () => {
        // A lease that runs out here may have been released a moment before, or prolonged by its new holder.
        if (hold.state !== 'lapsed' || !hold.announced) return;
        hold.announced = false;
        this.counter.services.grants.reporter.released(this, hold.acquiredAt, hold.context);
      },
    };
  }

  override renew(owner: string, lease: number, timeout: number): Exchange {
    const hold = this.handedOut;
    if (!hold || lease > 0) return super.renew(owner, lease, timeout);
    const age = Math.floor((now() - hold.acquiredAt) * LEAST_MICROS);
    const call = this.run(TRACE, this.counter.keys(), [owner, String(age)], timeout);
    call.decode = (reply) => {
      if (reply < 0) hold.grant.lose('it was released by its id', undefined, true);
      return reply;
    };
    return call;
  }
}

/** One permit of a {@link PermitExpirableSemaphore}. */
export interface Permit extends LeaseContext, AsyncDisposable {
  /** 32 hex digits, with which any process can release it. */
  readonly id: string;
  /** Rejects with `LockLostError` if the permit was lost. A second call does nothing. */
  release(): Promise<void>;
}

export class PermitHandle extends LeaseHandle implements Permit {
  readonly #hold: GrantHold;
  #id: string | undefined;

  constructor(hold: GrantHold) {
    super(hold);
    this.#hold = hold;
  }

  get id(): string {
    return (this.#id ??= Buffer.from(this.#revealOwner()).toString('hex'));
  }

  release(): Promise<void> {
    return this.#hold.release();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.release();
  }

  #revealOwner(): string {
    const { grant, state } = this.#hold;
    // The grant may be another holder's by now, so this id matches nothing.
    if (state === 'released') return newPermitOwner();
    (grant.primitive as ExpirablePermit).reveal(this.#hold);
    return grant.owner;
  }
}
