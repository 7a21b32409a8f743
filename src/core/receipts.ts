import { type Call, replyOf } from '../redis/call.js';
import type { Operation } from '../redis/scripts/script.js';
import { randomId } from '../util/ids.js';
import type { Engine } from './engine.js';
import { layout } from './layout.js';

const MOST_KEPT = 4096;

/** Where Redis notes that one request has run. */
export interface Receipt {
  readonly id: string;
  /** Tells the request from earlier ones that had the same id. */
  readonly stamp: string;
}

/** Ids are used again, so a busy semaphore keeps as many receipts as it has callers, not one for each call. */
export class Receipts {
  private readonly client = randomId();
  private readonly spare: string[] = [];
  private serial = 0;

  constructor(
    private readonly engine: Engine,
    /** Outlasts a request and the attempt to undo it. */
    private readonly ttl: string,
  ) {}

  issue(): Receipt {
    const serial = String(this.serial++);
    return { id: this.spare.pop() ?? this.client + serial, stamp: `${serial}:` };
  }

  run(operation: Operation, name: string, keys: string[], args: string[], receipt: Receipt): Call<number> {
    const call = this.send(operation, name, keys, args, receipt);
    call.decode = (reply) => {
      // After a fault a copy may still be on its way, and must find its own stamp.
      if (!call.fault && this.spare.length < MOST_KEPT) this.spare.push(receipt.id);
      return reply;
    };
    return call;
  }

  /** A change that takes effect once, however often it is sent. */
  change(operation: Operation, name: string, keys: string[], args: string[]): Promise<number> {
    return replyOf(this.run(operation, name, keys, args, this.issue()));
  }

  /** Undoes a request that was cancelled. */
  undo(operation: Operation, name: string, keys: string[], args: string[], receipt: Receipt): void {
    this.send(operation, name, keys, args, receipt, this.engine.cleanupPatience);
  }

  /** Adds the receipt as the last key, and its stamp and TTL as the first arguments. */
  private send(
    operation: Operation,
    name: string,
    keys: string[],
    args: string[],
    { id, stamp }: Receipt,
    patience?: number,
  ): Call<number> {
    keys.push(layout.receipt(keys[0]!, id));
    return this.engine.transport.run(operation, name, keys, [stamp, this.ttl, ...args], patience);
  }
}
