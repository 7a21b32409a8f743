import { randomId } from '../util/ids.js';
import { type Call, replyOf } from './call.js';
import { tagged } from './keys.js';
import type { Operation } from './scripts/script.js';
import type { Transport } from './transport.js';

const MAX_SPARE_IDS = 4096;

/** A key in which Redis notes that one request has run, so that a resent copy changes nothing. */
export interface Receipt {
  readonly id: string;
  /** Tells the request from earlier ones that had the same id. */
  readonly stamp: string;
  /** Where the id goes once it may be used again. */
  readonly spareIds: string[];
}

/** Sends requests with a receipt. Ids are reused, so Redis keeps one key for each caller, not for each call. */
export class Receipts {
  private readonly prefix = randomId();
  private readonly spareIds: string[] = [];
  private serial = 0;

  constructor(
    private readonly transport: Transport,
    /** Outlasts a request and the attempt to undo it. */
    private readonly ttl: string,
  ) {}

  /** An object with `spareIds` of its own meets the same few keys again, however many other objects are in use. */
  issue(spareIds = this.spareIds): Receipt {
    const serial = String(this.serial++);
    return { id: spareIds.pop() ?? this.prefix + serial, stamp: `${serial}:`, spareIds };
  }

  /** A change that takes effect once, however often it is sent. */
  change(operation: Operation, name: string, keys: string[], args: string[]): Promise<number> {
    return replyOf(this.run(operation, name, keys, args, this.issue()));
  }

  /** The same, for a request that may be cancelled and then undone with `send`. */
  run(operation: Operation, name: string, keys: string[], args: string[], receipt: Receipt): Call<number> {
    const call = this.send(operation, name, keys, args, receipt);
    call.decode = (reply) => {
      // After a fault a copy may still be on its way, and must find its own stamp.
      if (!call.fault && receipt.spareIds.length < MAX_SPARE_IDS) receipt.spareIds.push(receipt.id);
      return reply;
    };
    return call;
  }

  /** Adds the receipt as the last key, and its stamp and TTL as the first arguments. */
  send(
    operation: Operation,
    name: string,
    keys: string[],
    args: string[],
    { id, stamp }: Receipt,
    timeout?: number,
  ): Call<number> {
    keys.push(`latchwork_receipt:${tagged(keys[0]!)}:${id}`);
    return this.transport.run(operation, name, keys, [stamp, this.ttl, ...args], timeout);
  }
}
