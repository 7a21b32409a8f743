// The two ways to take permits. Each object stands for one call.
import type { Call, Exchange } from '../../redis/call.js';
import { sideKeyOnly } from '../../redis/keys.js';
import type { Receipt } from '../../redis/receipts.js';
import { holdsPermits, startTracking, stopTracking } from '../../ownership/index.js';
import type { Counted, Shortage } from '../../waiting/counted.js';
import {
  type Attempt,
  type Channel,
  LeasedPrimitive,
  Primitive,
  type Traits,
} from '../../waiting/primitive.js';
import { CHECK, END_LEASE, LEASE, RENEW, TAKE, UNTAKE } from './operations.js';
import type { PermitCounter } from './permit-counter.js';
import type { Origin } from './unreleased.js';

const UNOWNED: Traits = { kind: 'semaphore', queue: 'counting', handOver: 'quiet' };
const LEASED: Traits = { kind: 'semaphore', queue: 'counting', handOver: 'local' };

type Refusal = [reply: number, free: number, reach?: number];
type UnownedGrant = [reply: number, generation: string, total?: number];

/** What all requests for permits have in common. */
export class PermitRequest implements Counted {
  readonly nested: boolean;
  shortage: Shortage | undefined;

  constructor(
    readonly counter: PermitCounter,
    private readonly permits: number,
  ) {
    const { id, services } = counter;
    this.nested = services.grants.of(id) !== undefined && holdsPermits(id);
  }

  /** The arguments of `withdraw` in withdraw.lua. */
  argumentsOf({ intent }: Attempt): string[] {
    const { setup, turn, services } = this.counter;
    return [setup, String(this.permits), turn, services.store.ids.client, intent, this.nested ? '1' : '0'];
  }

  /** Makes `call` give a plain number, and notes what else came with it. */
  decode(call: Call<number>, onGrant?: (grant: UnownedGrant) => void): Exchange {
    const earlier = call.decode;
    call.decode = (reply: number | Refusal | UnownedGrant) => {
      earlier?.(0);
      this.shortage = undefined;
      if (typeof reply === 'number') return reply;
      if (reply[0] > 0) onGrant!(reply as UnownedGrant);
      else this.shortage = { free: reply[1] as number, reach: reply[2] };
      return reply[0];
    };
    return call;
  }

  channels(): Channel[] {
    const { key, channel, turn } = this.counter;
    return [channel, turn].map((name) => ({ name, key }));
  }
}

/** A call that the engine keeps no grant for. */
export abstract class GrantlessPermits extends Primitive {
  override readonly counted: PermitRequest;

  constructor(
    protected readonly counter: PermitCounter,
    permits: number,
    traits: Traits,
  ) {
    super(counter.services.store, traits, counter.name, counter.localId, permits);
    this.counted = new PermitRequest(counter, permits);
  }

  leave(): void {
    this.counter.leave();
  }

  channels(): Channel[] {
    return this.counted.channels();
  }
}

/** Permits that belong to nobody once they are taken. */
export class UnownedPermits extends GrantlessPermits {
  /** Known once they are granted. */
  origin: Origin | undefined;
  /** Of the latest attempt. */
  private receipt: Receipt | undefined;

  constructor(counter: PermitCounter, permits: number) {
    super(counter, permits, UNOWNED);
  }

  attempt(attempt: Attempt): Exchange {
    const { counter, counted, store } = this;
    counter.declare();
    this.receipt = store.receipts.issue();
    const call = store.receipts.run(
      TAKE,
      this.name,
      counter.keys(),
      counted.argumentsOf(attempt),
      this.receipt,
    );
    return counted.decode(call, ([, generation, total]) => (this.origin = { generation, total }));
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
}

/** Permits that come back by themselves when their lease ends. */
export class LeasedPermits extends LeasedPrimitive {
  override readonly counted: PermitRequest;

  constructor(
    protected readonly counter: PermitCounter,
    permits: number,
    traits: Traits = LEASED,
  ) {
    super(counter.services.store, traits, counter.name, counter.localId, permits);
    this.counted = new PermitRequest(counter, permits);
  }

  override newOwner(): string {
    return `${super.newOwner()}*${this.permits}`;
  }

  attempt(attempt: Attempt): Exchange {
    const { counter, counted } = this;
    counter.declare(true);
    const args = [attempt.owner, String(attempt.lease), ...counted.argumentsOf(attempt)];
    return counted.decode(this.run(LEASE, counter.keys(), args));
  }

  renew(owner: string, lease: number, timeout: number): Exchange {
    const { key, leases, record } = this.counter;
    const operation = lease > 0 ? RENEW : CHECK;
    // lease.lua says why there are two forms.
    return sideKeyOnly(key, leases).length > 1
      ? this.run(operation, this.counter.keys(), [owner, String(lease)], timeout)
      : this.run(operation, [leases], [owner, String(lease), key, record], timeout);
  }

  release(owner: string, kept: number, timeout: number): Exchange {
    const { channel, expires } = this.counter;
    const args = [channel, String(this.permits), String(kept), owner, expires ? '1' : '0'];
    return this.run(END_LEASE, this.counter.keys(), args, timeout);
  }

  leave(): void {
    this.counter.leave();
  }

  channels(): Channel[] {
    return this.counted.channels();
  }

  onGrantStart(): void {
    startTracking();
  }

  onGrantEnd(): void {
    stopTracking();
  }
}
