import type { GrantHold } from '../core/grant-hold.js';
import type { Terms } from '../options.js';
import { type Bid, type Channel, LeasedPrimitive, Primitive, type Traits } from '../core/primitive.js';
import type { Receipt } from '../core/receipts.js';
import { LockTimeoutError } from '../errors.js';
import type { Exchange } from '../redis/call.js';
import { scatters } from '../redis/slots.js';
import { permitScript, type PermitStore } from './permits.js';

const TAKE = permitScript.operation('take', { durable: true });
const UNTAKE = permitScript.operation('untake', { durable: true });
const LEASE = permitScript.operation('lease', { durable: true });
const RENEW = permitScript.operation('renew', { durable: true, urgent: true });
const CHECK = permitScript.operation('renew', { urgent: true });
const END_LEASE = permitScript.operation('endLease');

const UNOWNED: Traits = { kind: 'semaphore', queue: 'counted', handOver: 'quiet' };

function channelsOf(store: PermitStore): Channel[] {
  return [store.channel, store.turn].map((name) => ({ name, source: store }));
}

function bidArguments(store: PermitStore, weight: number, { stance }: Bid): string[] {
  return [store.initial, String(weight), store.turn, store.engine.ids.ticket, stance];
}

/** One call's permits, which belong to nobody once they are taken. */
export class UnownedPermits extends Primitive {
  /** Of the latest attempt. */
  private receipt: Receipt | undefined;

  constructor(
    private readonly store: PermitStore,
    private readonly count: number,
  ) {
    super(store.engine, UNOWNED, store.name, store.id);
  }

  override get weight(): number {
    return this.count;
  }

  attempt(bid: Bid): Exchange {
    const { store, engine } = this;
    this.receipt = engine.receipts.issue();
    return engine.receipts.run(
      TAKE,
      this.name,
      store.keys(),
      bidArguments(store, this.count, bid),
      this.receipt,
    );
  }

  giveBack(): void {
    this.engine.receipts.undo(UNTAKE, this.name, this.store.keys(), [this.store.channel], this.receipt!);
  }

  leave(): void {
    this.store.leave();
  }

  channels(): Channel[] {
    return channelsOf(this.store);
  }
}

/** Permits that come back by themselves when their lease ends. */
export class LeasedPermits extends LeasedPrimitive {
  constructor(
    private readonly store: PermitStore,
    traits: Traits,
    private readonly count: number,
  ) {
    super(store.engine, traits, store.name, store.id);
  }

  override get weight(): number {
    return this.count;
  }

  override newOwner(): string {
    const { ids } = this.engine;
    return this.kind === 'permit' ? ids.permit() : `${ids.owner()}*${this.count}`;
  }

  attempt(bid: Bid): Exchange {
    const args = bidArguments(this.store, this.count, bid);
    args.push(bid.owner, String(bid.lease));
    return this.run(LEASE, this.store.keys(), args);
  }

  renew(owner: string, lease: number, patience: number): Exchange {
    // With one key it still works while the slot migrates.
    const keys = scatters(this.key) ? this.store.keys() : [this.store.leases];
    return this.run(lease > 0 ? RENEW : CHECK, keys, [owner, String(lease)], patience);
  }

  release(owner: string, kept: number, patience: number): Exchange {
    return this.run(
      END_LEASE,
      this.store.keys(),
      [this.store.channel, String(this.count), String(kept), owner],
      patience,
    );
  }

  leave(): void {
    this.store.leave();
  }

  channels(): Channel[] {
    return channelsOf(this.store);
  }

  /** Rejects if it stays busy. */
  async hold(terms: Terms): Promise<GrantHold> {
    const hold = await this.engine.request(this, terms);
    if (typeof hold === 'boolean') throw new LockTimeoutError(this.name, terms.waitTime);
    return hold;
  }
}
