// The two ways to take permits.
import { LockTimeoutError } from '../../errors.js';
import type { GrantHold } from '../../leases/grant.js';
import type { Terms } from '../../options.js';
import type { Exchange } from '../../redis/call.js';
import { sideKeyOnly } from '../../redis/keys.js';
import type { Receipt } from '../../redis/receipts.js';
import {
  type Attempt,
  type Channel,
  LeasedPrimitive,
  Primitive,
  type Traits,
} from '../../waiting/primitive.js';
import { CHECK, END_LEASE, LEASE, RENEW, TAKE, UNTAKE } from './operations.js';
import type { PermitCounter } from './permit-counter.js';

const UNOWNED: Traits = { kind: 'semaphore', queue: 'counting', handOver: 'quiet' };
const LEASED: Traits = { kind: 'semaphore', queue: 'counting', handOver: 'local' };

function channelsOf({ key, channel, turn }: PermitCounter): Channel[] {
  return [channel, turn].map((name) => ({ name, key }));
}

function argumentsOf(counter: PermitCounter, permits: number, { intent }: Attempt): string[] {
  return [counter.initial, String(permits), counter.turn, counter.services.store.ids.client, intent];
}

/** One call's permits, which belong to nobody once they are taken. */
export class UnownedPermits extends Primitive {
  /** Of the latest attempt. */
  private receipt: Receipt | undefined;

  constructor(
    private readonly counter: PermitCounter,
    permits: number,
  ) {
    super(counter.services.store, UNOWNED, counter.name, counter.localId, permits);
  }

  attempt(attempt: Attempt): Exchange {
    const { counter, store } = this;
    const args = argumentsOf(counter, this.permits, attempt);
    this.receipt = store.receipts.issue();
    return store.receipts.run(TAKE, this.name, counter.keys(), args, this.receipt);
  }

  undo(): void {
    const { counter, store } = this;
    store.receipts.send(
      UNTAKE,
      this.name,
      counter.keys(),
      [counter.channel],
      this.receipt!,
      store.cleanupTimeout,
    );
  }

  leave(): void {
    this.counter.leave();
  }

  channels(): Channel[] {
    return channelsOf(this.counter);
  }
}

/** Permits that come back by themselves when their lease ends. */
export class LeasedPermits extends LeasedPrimitive {
  constructor(
    private readonly counter: PermitCounter,
    permits: number,
    traits: Traits = LEASED,
  ) {
    super(counter.services.store, traits, counter.name, counter.localId, permits);
  }

  override newOwner(): string {
    return `${super.newOwner()}*${this.permits}`;
  }

  attempt(attempt: Attempt): Exchange {
    const args = argumentsOf(this.counter, this.permits, attempt);
    args.push(attempt.owner, String(attempt.lease));
    return this.run(LEASE, this.counter.keys(), args);
  }

  renew(owner: string, lease: number, timeout: number): Exchange {
    const keys = sideKeyOnly(this.key, this.counter.leases);
    return this.run(lease > 0 ? RENEW : CHECK, keys, [owner, String(lease)], timeout);
  }

  release(owner: string, kept: number, timeout: number): Exchange {
    const args = [this.counter.channel, String(this.permits), String(kept), owner];
    return this.run(END_LEASE, this.counter.keys(), args, timeout);
  }

  leave(): void {
    this.counter.leave();
  }

  channels(): Channel[] {
    return channelsOf(this.counter);
  }

  /** Rejects if it stays busy. */
  async hold(terms: Terms): Promise<GrantHold> {
    const hold = await this.counter.services.coordinator.request(this, terms);
    if (!hold) throw new LockTimeoutError(this.name, terms.waitTime);
    return hold as GrantHold;
  }
}
