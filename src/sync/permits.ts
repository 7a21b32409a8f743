import type { Engine } from '../core/engine.js';
import { layout } from '../core/layout.js';
import { checkCount, checkOptions } from '../options.js';
import turns from '../core/turns.lua';
import { replyOf } from '../redis/call.js';
import receipts from '../redis/scripts/receipts.lua';
import { type Operation, Script } from '../redis/scripts/script.js';
import { noop } from '../util/noop.js';
import counter from './counter.lua';
import permits from './permits.lua';

/** @internal */
export const permitScript = new Script(receipts, turns, counter, permits);

const AVAILABLE = permitScript.operation('available');
const TRY_SET = permitScript.operation('trySet', { durable: true });
const DELETE = permitScript.operation('delete', { durable: true });
const LEAVE = permitScript.operation('leave');

/** Options of both semaphores. */
export interface SemaphoreOptions {
  /** An acquisition or a read that finds no such semaphore in Redis first sets it up with this many. */
  permits?: number;
}

/**
 * One semaphore's keys, and the calls that both kinds share.
 * @internal
 */
export class PermitStore {
  readonly key: string;
  readonly leases: string;
  readonly channel: string;
  readonly turn: string;
  /** Its waiters' line in this client. */
  readonly id: string;
  readonly initial: string;

  constructor(
    readonly engine: Engine,
    readonly name: string,
    leasesOf: (key: string) => string,
    options: SemaphoreOptions,
  ) {
    checkOptions(options, ['permits']);
    this.initial = options.permits === undefined ? '' : String(checkCount(options.permits, 'permits'));
    this.key = engine.keyPrefix + name;
    this.leases = leasesOf(this.key);
    this.channel = layout.semaphoreChannel(this.key);
    this.turn = layout.turn(this.key);
    this.id = `s${name}`;
  }

  keys(): string[] {
    return [this.key, this.leases];
  }

  ask(operation: Operation, ...args: string[]): Promise<number> {
    return replyOf(
      this.engine.transport.run(operation, this.name, this.keys(), [this.channel, this.initial, ...args]),
    );
  }

  change(operation: Operation, args: string[] = [], initial = this.initial): Promise<number> {
    return this.engine.receipts.change(operation, this.name, this.keys(), [this.channel, initial, ...args]);
  }

  /** A change that may shrink it, so that a permit which is given back must not pass on unseen. */
  async resize(operation: Operation, args: string[]): Promise<void> {
    this.engine.endTurn(this.id);
    await this.change(operation, args);
    // A grant that was on its way has begun another.
    this.engine.endTurn(this.id);
  }

  leave(): void {
    this.ask(LEAVE, this.turn, this.engine.ids.ticket).catch(noop);
  }

  available(): Promise<number> {
    return this.ask(AVAILABLE);
  }

  async trySet(total: number): Promise<boolean> {
    return (await this.change(TRY_SET, [String(checkCount(total, 'permits'))])) === 1;
  }

  async delete(): Promise<boolean> {
    const deleted = await this.change(DELETE);
    await this.engine.checkGrants(this.id);
    return deleted === 1;
  }
}
