import type { Warner } from '../events.js';
import { Ids } from '../util/ids.js';
import { Receipts } from './receipts.js';
import { Transport, type TransportSettings } from './transport.js';

const CLEANUP_ALLOWANCE = 10_000;

export interface StoreSettings extends Omit<TransportSettings, 'stallTimeout' | 'resendWindow'> {
  readonly watchdogTimeout: number;
}

/** What an object needs to keep its state in one client's Redis. */
export class Store {
  readonly ids = new Ids();
  readonly transport: Transport;
  readonly receipts: Receipts;
  readonly keyPrefix: string;
  /** How long to keep trying to undo something that no caller waits for. */
  readonly cleanupTimeout: number;

  constructor(settings: StoreSettings, warner: Warner) {
    const { outageTimeout, watchdogTimeout } = settings;
    this.cleanupTimeout = outageTimeout + CLEANUP_ALLOWANCE;
    const receiptTtl = outageTimeout + this.cleanupTimeout;
    // Long enough for a WAIT, and short enough to replace a dead socket before a lease ends.
    const stallTimeout = Math.min(Math.max(watchdogTimeout / 4, 2000), 3000);
    // A request that is resent after its receipt has expired would run twice.
    const resendWindow = receiptTtl - CLEANUP_ALLOWANCE / 2;
    this.transport = new Transport({ ...settings, stallTimeout, resendWindow }, warner);
    this.receipts = new Receipts(this.transport, String(receiptTtl));
    this.keyPrefix = this.transport.keyPrefix;
  }
}
