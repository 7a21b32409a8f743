import type { Exchange } from '../../redis/call.js';
import { PUBLISH } from '../../redis/scripts/parts.js';
import { luaPart, Script } from '../../redis/scripts/script.js';
import { turnOf } from '../../waiting/line/line.js';
import { RESERVATIONS } from '../../waiting/line/reservations.js';
import { LeasedPrimitive, type Traits } from '../../waiting/primitive.js';
import type { Inspection, LockState } from '../rlock.js';
import { transferGrant } from '../transfer/transfer.js';
import { describeLock, forceUnlock, inspectLock, type LockServices } from './admin.js';
import { lockId, type Side } from './keys.js';
import { HASH } from './parts.js';
import renew from './renew.lua';
import reserve from './reserve.lua';

/** One script for the locks that can share a queue, so that their calls stay in order. */
export const lockScript = new Script();

const PART = luaPart(renew, HASH);
const RENEW = lockScript.operation('renew', PART, { durable: true, urgent: true });
const CHECK = lockScript.operation('check', PART, { urgent: true });
const ENTER = lockScript.operation('recount', PART, { durable: true });
const EXIT = lockScript.operation('recount', PART, { givesBack: true });
const SHORTEN = lockScript.operation('shorten', PART, { givesBack: true });
const RESERVING = luaPart(reserve, RESERVATIONS, PUBLISH);
const RESERVE = lockScript.operation('reserve', RESERVING);
const UNRESERVE = lockScript.operation('unreserve', RESERVING);

/** A reservation is not resent after this long, since its caller has probably moved on. */
const RESERVE_TIMEOUT = 200;

/** A lock that is a hash from owner to hold count, on one server. */
export abstract class HashLock extends LeasedPrimitive implements LockState {
  protected readonly turn = turnOf(this.key);

  constructor(
    protected readonly services: LockServices,
    traits: Traits,
    name: string,
    protected readonly side: Side = 'exclusive',
  ) {
    super(services.store, traits, name, lockId(side, name));
  }

  get location(): string {
    return `${this.key}\0${this.store.transport.serverId}`;
  }

  inspect(detailed: boolean): Promise<Inspection | null> {
    return (detailed ? describeLock : inspectLock)(this.store, this.name, this.side);
  }

  forceUnlock(): Promise<boolean> {
    return forceUnlock(this.services, this.name, this.side);
  }

  renew(owner: string, lease: number, timeout: number): Exchange {
    return this.run(lease > 0 ? RENEW : CHECK, [this.key], [this.field(owner), String(lease)], timeout);
  }

  override recount(owner: string, count: number, lease: number, timeout: number): Exchange {
    const args = [this.field(owner), String(lease), String(count)];
    return this.run(lease > 0 ? ENTER : EXIT, [this.key], args, timeout);
  }

  transfer(owner: string, reply: number, lease: number, timeout: number): Promise<string> {
    return transferGrant(this, owner, reply, lease, timeout);
  }

  shorten(owner: string, count: number, lease: number, timeout: number): Exchange {
    return this.run(SHORTEN, [this.key], [this.field(owner), String(lease), String(count)], timeout);
  }

  reserve(id: string): void {
    this.run(RESERVE, [this.key], [this.turn, id], RESERVE_TIMEOUT);
  }

  unreserve(id: string): void {
    this.run(UNRESERVE, [this.key], [this.turn, id, this.channels(undefined)[0]!.name], RESERVE_TIMEOUT);
  }

  /** The field of the hash that stands for `owner`. */
  protected field(owner: string): string {
    return owner;
  }
}
