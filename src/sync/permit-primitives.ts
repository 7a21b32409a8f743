import type { GrantHold } from '../core/grant-hold.js';
import type { Terms } from '../core/options.js';
import { type Bid, type Channel, LeasedPrimitive, Primitive, type Traits } from '../core/primitive.js';
import { LockTimeoutError } from '../errors.js';
import type { Exchange } from '../redis/call.js';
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
  return [String(weight), store.turn, store.engine.ids.ticket, stance];
}

/** Permits that belong to nobody once they are taken. The owner only names the receipt. */
export class UnownedPermits extends Primitive {
  constructor(
    private readonly store: PermitStore,
    private readonly count: number,
  ) {
    super(store.engine, UNOWNED, store.name, store.id);
  }

  override get weight(): number {
    return this.count;
  }

  override newOwner(): string {
    return this.engine.ids.request();
  }

  attempt(bid: Bid): Exchange {
    const args = [...bidArguments(this.store, this.count, bid), this.engine.receiptTtl];
    return this.store.run(TAKE, args, { request: bid.owner });
  }

  giveBack(request: string): void {
    this.store.run(UNTAKE, [this.store.turn], { request, patience: this.engine.cleanupPatience });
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
    return this.store.run(LEASE, [
      ...bidArguments(this.store, this.count, bid),
      bid.owner,
      String(bid.lease),
    ]);
  }

  renew(owner: string, lease: number, patience: number): Exchange {
    return this.run(
      lease > 0 ? RENEW : CHECK,
      [this.key, this.store.leases],
      [owner, String(lease)],
      patience,
    );
  }

  release(owner: string, kept: number, patience: number): Exchange {
    return this.store.run(END_LEASE, [this.store.turn, String(kept), owner], { patience });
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
