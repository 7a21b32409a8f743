import type { Exchange } from '../../redis/call.js';
import { ANY_EXISTS } from '../../redis/scripts/parts.js';
import { luaPart } from '../../redis/scripts/script.js';
import { ANNOUNCE, LINE } from '../../waiting/line/line.js';
import { RESERVATIONS, withRank } from '../../waiting/line/reservations.js';
import type { Attempt, Channel, Traits } from '../../waiting/primitive.js';
import type { LockServices } from '../hash/admin.js';
import { HashLock, lockScript } from '../hash/hash-lock.js';
import { lockChannel } from '../hash/keys.js';
import { HASH, ON_HASH } from '../hash/parts.js';
import acquire from './acquire.lua';
import leave from './leave.lua';
import release from './release.lua';

export const ADMIT = luaPart(acquire, ANY_EXISTS, HASH, LINE, RESERVATIONS);

const ACQUIRE = lockScript.operation('acquire', ADMIT, { grants: true });
const RELEASE = lockScript.operation('release', luaPart(release, ON_HASH, ANNOUNCE), { givesBack: true });
const LEAVE = lockScript.operation('leave', luaPart(leave, LINE, ANNOUNCE));

const TRAITS: Traits = {
  kind: 'lock',
  queue: 'exclusive',
  handOver: 'local',
  ownership: 'exclusive',
  transferable: true,
};

export class PlainPrimitive extends HashLock {
  constructor(services: LockServices, name: string, traits: Traits = TRAITS) {
    super(services, traits, name);
  }

  attempt(attempt: Attempt): Exchange {
    return this.run(ACQUIRE, [this.key], this.argumentsOf(attempt));
  }

  release(owner: string, kept: number, timeout: number): Exchange {
    return this.run(RELEASE, [this.key], kept > 0 ? [owner] : [owner, lockChannel(this.key)], timeout);
  }

  leave(): void {
    this.run(LEAVE, [this.key], [this.store.ids.client, lockChannel(this.key), this.turn]);
  }

  channels(): Channel[] {
    return [lockChannel(this.key), this.turn].map((name) => ({ name, key: this.key }));
  }

  protected argumentsOf(attempt: Attempt): string[] {
    const { owner, lease, intent } = attempt;
    return withRank([owner, String(lease), this.turn, this.store.ids.client, intent], attempt);
  }
}
