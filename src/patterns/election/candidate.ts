import type { LockServices } from '../../locks/hash/admin.js';
import { HashLock } from '../../locks/hash/hash-lock.js';
import { lockChannel, tokenCounter } from '../../locks/hash/keys.js';
import type { Exchange } from '../../redis/call.js';
import type { Attempt, Channel, Traits } from '../../waiting/primitive.js';
import { ELECT, labelKey, RENEW, RESIGN } from './operations.js';

const TRAITS: Traits = { kind: 'leader', queue: 'individual', ownership: 'non-reentrant' };
/** The rest of `takeoverTime` is for the next leader to wake and be granted. */
const LEASE_SHARE = 0.95;

/** Checked options of an election. */
export interface Candidacy {
  readonly takeoverTime: number;
  readonly label: string | undefined;
}

/** One campaign's fenced lock. */
export class Candidate extends HashLock {
  override readonly watchdogTimeout: number;
  /** The signal of its term, while its work runs. */
  term: AbortSignal | undefined;
  private readonly label: string | undefined;
  private readonly labelKey = labelKey(this.key);

  constructor(services: LockServices, name: string, { takeoverTime, label }: Candidacy) {
    super(services, TRAITS, name);
    this.watchdogTimeout = Math.floor(takeoverTime * LEASE_SHARE);
    this.label = label;
  }

  attempt({ owner, lease }: Attempt): Exchange {
    const args = [owner, String(lease), this.turn, this.labelKey];
    if (this.label !== undefined) args.push(this.label);
    return this.run(ELECT, [this.key, tokenCounter(this.key)], args);
  }

  override renew(owner: string, lease: number, timeout: number): Exchange {
    if (lease === 0) return super.renew(owner, lease, timeout);
    return this.run(RENEW, [this.key], [owner, String(lease), this.labelKey], timeout);
  }

  release(owner: string, _kept: number, timeout: number): Exchange {
    return this.run(RESIGN, [this.key], [owner, lockChannel(this.key), this.labelKey], timeout);
  }

  leave(): void {}

  channels(): Channel[] {
    return [{ name: lockChannel(this.key), key: this.key }];
  }
}
