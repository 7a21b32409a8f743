// One permit of an expirable semaphore.
import type { Grant, GrantHold } from '../../leases/grant.js';
import { type LeaseContext, LeaseHandle } from '../../leases/hold.js';
import { randomId } from '../../util/ids.js';
import type { Traits } from '../../waiting/primitive.js';
import type { PermitCounter } from './permit-counter.js';
import { LeasedPermits } from './permits.js';

const TRAITS: Traits = { kind: 'permit', queue: 'counting', handOver: 'local' };
const SERIAL_DIGITS = 4;
const SERIALS = 36 ** SERIAL_DIGITS;

let prefix = '';
let serial = SERIALS;

/** Redisson wants 16 bytes. Ours are ASCII, so that they travel as text. */
function newPermitOwner(): string {
  if (serial === SERIALS) [prefix, serial] = [randomId(), 0];
  return prefix + (serial++).toString(36).padStart(SERIAL_DIGITS, '0');
}

/** Whoever knows a grant's id can release it, so such a grant must not become another holder's. */
export const grantsWithKnownId = new WeakSet<Grant>();

export class ExpirablePermit extends LeasedPermits {
  constructor(counter: PermitCounter) {
    super(counter, 1, TRAITS);
  }

  override newOwner(): string {
    return newPermitOwner();
  }

  override isBoundToHolder(grant: Grant): boolean {
    return grantsWithKnownId.has(grant);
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
    grantsWithKnownId.add(grant);
    return grant.owner;
  }
}
