import type { Exchange } from '../../redis/call.js';
import { tagged } from '../../redis/keys.js';
import { ANY_EXISTS, PUBLISH } from '../../redis/scripts/parts.js';
import { luaPart, Script } from '../../redis/scripts/script.js';
import { RESERVATIONS, withRank } from '../../waiting/line/reservations.js';
import type { Attempt, Channel, Traits } from '../../waiting/primitive.js';
import type { LockServices } from '../hash/admin.js';
import { HashLock } from '../hash/hash-lock.js';
import { fairQueue, heartbeats, lockChannel } from '../hash/keys.js';
import { HASH, HEARTBEATS } from '../hash/parts.js';
import type { RLock } from '../rlock.js';
import fairLock from './fair-lock.lua';

const script = new Script();
const PART = luaPart(fairLock, ANY_EXISTS, RESERVATIONS, PUBLISH, HASH, HEARTBEATS);
const ACQUIRE = script.operation('acquire', PART, { grants: true });
const RELEASE = script.operation('release', PART, { givesBack: true });
const LEAVE = script.operation('leave', PART);

const TRAITS: Traits = { kind: 'fair', queue: 'ordered', ownership: 'exclusive', transferable: true };

/** A lock that is granted strictly in order of arrival, across processes. `tryLock` never overtakes. */
export type FairLock = RLock;

export class FairPrimitive extends HashLock {
  private readonly channel = lockChannel(this.key);

  constructor(services: LockServices, name: string) {
    super(services, TRAITS, name);
  }

  attempt(attempt: Attempt): Exchange {
    const { owner, lease, intent } = attempt;
    return this.run(
      ACQUIRE,
      this.keys(),
      withRank([owner, String(lease), this.channel, intent, this.turn], attempt),
    );
  }

  release(owner: string, _kept: number, timeout: number): Exchange {
    return this.run(RELEASE, this.keys(), [owner, this.channel], timeout);
  }

  leave(owner: string): void {
    this.run(LEAVE, this.keys(), [owner, this.channel]);
  }

  channels(owner: string | undefined): Channel[] {
    return [{ name: owner ? `${this.channel}:${owner}` : this.channel, key: this.key }];
  }

  private keys(): string[] {
    const { key } = this;
    return [key, fairQueue(key), `redisson_lock_timeout:${tagged(key)}`, heartbeats(key)];
  }
}
