import type { Engine } from '../core/engine.js';
import { layout } from '../core/layout.js';
import { checkCount, checkOptions } from '../core/options.js';
import turns from '../core/turns.lua';
import { type Argument, type Call, replyOf } from '../redis/call.js';
import { type Operation, Script } from '../redis/script.js';
import counter from './counter.lua';
import permits from './permits.lua';

/** @internal */
export const permitScript = new Script(turns, counter, permits);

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
  private readonly initial: string;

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

  /** With a `request`, the operation gets that request's receipt as a key. */
  run<Reply = number>(
    operation: Operation,
    args: Argument[],
    { request, patience, create = true }: { request?: string; patience?: number; create?: boolean } = {},
  ): Call<Reply> {
    const keys = [this.key, this.leases];
    if (request) keys.push(layout.receipt(this.key, request));
    const all = [this.channel, create ? this.initial : '', ...args];
    return this.engine.transport.run<Reply>(operation, this.name, keys, all, patience);
  }

  /** A change that takes effect once, however often it is sent. */
  async change(operation: Operation, args: Argument[] = [], { create = true } = {}): Promise<number> {
    const { ids, receiptTtl } = this.engine;
    const call = this.run<string>(operation, [receiptTtl, ...args], { request: ids.request(), create });
    return Number(await replyOf(call));
  }

  leave(): void {
    this.run(LEAVE, [this.turn, this.engine.ids.ticket]);
  }

  available(): Promise<number> {
    return replyOf(this.run(AVAILABLE, []));
  }

  async trySet(total: number): Promise<boolean> {
    return (await this.change(TRY_SET, [String(checkCount(total, 'permits'))], { create: false })) === 1;
  }

  async delete(): Promise<boolean> {
    const deleted = await this.change(DELETE, [], { create: false });
    await this.engine.checkGrants(this.id);
    return deleted === 1;
  }
}
