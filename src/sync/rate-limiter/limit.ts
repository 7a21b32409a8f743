import QuickLRU from 'quick-lru';
import { replyOf } from '../../redis/call.js';
import { tagged } from '../../redis/keys.js';
import type { Operation } from '../../redis/scripts/script.js';
import type { Store } from '../../redis/store.js';
import { JointRequest, type Share } from './joint-request.js';
import { keysOf, AVAILABLE, LEAVE, TAKE } from './operations.js';

/** A limiter for each user must not fill the memory. One that is forgotten has its options applied again. */
const REMEMBERED_NAMES = 10_000;

const limitsByStore = new WeakMap<Store, QuickLRU<string, Limit>>();

/** A limiter object's options as Redis gets them, empty if it has none. */
export interface Declaration {
  readonly rate: string;
  readonly per: string;
  /** It need not replace a configuration any more. */
  applied: boolean;
}

/** What one client keeps about one limiter: its keys, the options it has applied, and the requests to join. */
export class Limit {
  readonly key: string;
  readonly channel: string;
  private readonly keys: string[];
  private readonly receiptIds: string[] = [];
  private lastApplied: Declaration | undefined;
  private trying: JointRequest | undefined;
  private waiting: JointRequest | undefined;
  private openWith: Declaration | undefined;

  private constructor(
    readonly store: Store,
    readonly name: string,
  ) {
    this.key = store.keyPrefix + name;
    this.keys = keysOf(this.key);
    this.channel = `latchwork_rate:${tagged(this.key)}`;
  }

  static of(store: Store, name: string): Limit {
    let limits = limitsByStore.get(store);
    if (!limits) limitsByStore.set(store, (limits = new QuickLRU({ maxSize: REMEMBERED_NAMES })));
    let limit = limits.get(name);
    if (!limit) limits.set(name, (limit = new Limit(store, name)));
    return limit;
  }

  /** `waited` is for a caller that waits: how long it has. */
  take(declaration: Declaration, permits: number, waited?: number): Share {
    if (!isSame(declaration, this.openWith)) this.closeRequests();
    this.openWith = declaration;
    const side = waited === undefined ? 'trying' : 'waiting';
    if (!this[side]?.isOpen) this[side] = this.request(declaration, permits, waited);
    return this[side].add(permits);
  }

  leave(): void {
    this.store.transport.run(LEAVE, this.name, [this.key], [this.store.ids.client, this.channel]);
  }

  async available(declaration: Declaration): Promise<number> {
    this.closeRequests();
    const args = this.optionsOf(declaration);
    const free = await replyOf(this.store.transport.run(AVAILABLE, this.name, this.keys, args));
    this.markApplied(declaration);
    return free;
  }

  change(operation: Operation, ...args: string[]): Promise<number> {
    this.closeRequests();
    return this.store.receipts.change(operation, this.name, [...this.keys], [...args, this.channel]);
  }

  markApplied(declaration: Declaration): void {
    if (declaration.applied) return;
    declaration.applied = true;
    this.lastApplied = declaration;
  }

  /** Later callers must not go before the call that is made next. */
  private closeRequests(): void {
    this.trying = this.waiting = undefined;
  }

  private optionsOf(declaration: Declaration): string[] {
    declaration.applied ||= isSame(declaration, this.lastApplied);
    return [declaration.rate, declaration.per, declaration.applied ? '' : this.channel];
  }

  private request(declaration: Declaration, permits: number, waited: number | undefined): JointRequest {
    const { receipts, ids } = this.store;
    const size = String(permits);
    const waiter = waited === undefined ? ['', ''] : [ids.client, String(Math.round(waited))];
    const args = [size, size, ...waiter, ...this.optionsOf(declaration)];
    const call = receipts.run(TAKE, this.name, [...this.keys], args, receipts.issue(this.receiptIds));
    const request = new JointRequest(call, () => {
      this.markApplied(declaration);
      // Kept until the next call, it would outlive the young generation, and cost more to collect.
      if (this.trying === request) this.trying = undefined;
      if (this.waiting === request) this.waiting = undefined;
    });
    return request;
  }
}

function isSame(a: Declaration, b: Declaration | undefined): boolean {
  return a.rate === b?.rate && a.per === b.per;
}
