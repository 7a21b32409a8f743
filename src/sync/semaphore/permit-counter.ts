import { checkCount, checkOptions } from '../../options.js';
import { replyOf } from '../../redis/call.js';
import { tagged } from '../../redis/keys.js';
import type { Operation } from '../../redis/scripts/script.js';
import { noop } from '../../util/noop.js';
import { turnOf } from '../../waiting/line/line.js';
import type { Services } from '../../waiting/services.js';
import { AVAILABLE, DELETE, LEAVE, TRY_SET } from './operations.js';

/** Options of both semaphores. */
export interface SemaphoreOptions {
  /** An acquisition or a read that finds no such semaphore in Redis first sets it up with this many. */
  permits?: number;
}

export type SemaphoreServices = Pick<Services, 'store' | 'coordinator' | 'grants' | 'shutdown'>;

/** One semaphore's keys, and the calls that both kinds share. */
export class PermitCounter {
  readonly key: string;
  readonly leases: string;
  readonly channel: string;
  readonly turn: string;
  readonly localId: string;
  /** The `permits` option, or empty. */
  readonly initial: string;

  constructor(
    readonly services: SemaphoreServices,
    readonly name: string,
    leasesOf: (key: string) => string,
    options: SemaphoreOptions,
  ) {
    checkOptions(options, ['permits']);
    this.initial = options.permits === undefined ? '' : String(checkCount(options.permits, 'permits'));
    this.key = services.store.keyPrefix + name;
    this.leases = leasesOf(this.key);
    this.channel = `redisson_sc:${tagged(this.key)}`;
    this.turn = turnOf(this.key);
    this.localId = `s${name}`;
  }

  /** The id of its primitives. */
  get id(): string {
    return this.services.store.ids.local + this.localId;
  }

  keys(): string[] {
    return [this.key, this.leases];
  }

  ask(operation: Operation, ...args: string[]): Promise<number> {
    const { transport } = this.services.store;
    return replyOf(transport.run(operation, this.name, this.keys(), [this.channel, this.initial, ...args]));
  }

  change(operation: Operation, args: string[] = [], initial = this.initial): Promise<number> {
    const { receipts } = this.services.store;
    return receipts.change(operation, this.name, this.keys(), [this.channel, initial, ...args]);
  }

  /** A change that may shrink it. A permit that passed from one local holder to the next would miss that. */
  async resize(operation: Operation, args: string[]): Promise<void> {
    const { coordinator } = this.services;
    coordinator.closeHandOverWindow(this.id);
    await this.change(operation, args);
    // An acquisition during the resize may have reopened the hand-over window.
    coordinator.closeHandOverWindow(this.id);
  }

  leave(): void {
    this.ask(LEAVE, this.turn, this.services.store.ids.client).catch(noop);
  }

  available(): Promise<number> {
    return this.ask(AVAILABLE);
  }

  async trySet(total: number): Promise<boolean> {
    return (await this.change(TRY_SET, [String(checkCount(total, 'permits'))])) === 1;
  }

  async delete(): Promise<boolean> {
    const deleted = await this.change(DELETE);
    await this.services.grants.check(this.id);
    return deleted === 1;
  }
}
