import type { Shutdown } from '../../leases/shutdown.js';
import type { Subscriber } from '../../pubsub/subscriber.js';
import type { Exchange } from '../../redis/call.js';
import { ANY_EXISTS, PUBLISH } from '../../redis/scripts/parts.js';
import { luaPart } from '../../redis/scripts/script.js';
import { TURN } from '../../waiting/line/line.js';
import type { Attempt } from '../../waiting/primitive.js';
import type { Services } from '../../waiting/services.js';
import { lockScript } from '../hash/hash-lock.js';
import { lockChannel } from '../hash/keys.js';
import { HASH } from '../hash/parts.js';
import { partsOf } from '../lock.js';
import { PlainPrimitive } from '../plain/plain-lock.js';
import redLock from './red-lock.lua';

const PART = luaPart(redLock, ANY_EXISTS, PUBLISH, HASH, TURN);
const VOTE = lockScript.operation('vote', PART, { grants: true });
const UNVOTE = lockScript.operation('unvote', PART, { givesBack: true });

/** One server's part in a RedLock. */
export class Voter extends PlainPrimitive {
  readonly subscriber: Subscriber;
  readonly shutdown: Shutdown;
  /** What the turn's key says while this client stands aside. */
  private readonly aside = `not ${this.store.ids.client}`;

  constructor(services: Services, name: string) {
    super(services, name);
    this.subscriber = services.subscriber;
    this.shutdown = services.shutdown;
  }

  override attempt({ owner, lease }: Pick<Attempt, 'owner' | 'lease'>): Exchange {
    return this.run(VOTE, [this.key], [owner, String(lease), this.turn, this.aside]);
  }

  override release(owner: string, kept: number, timeout: number): Exchange {
    if (kept > 0) return super.release(owner, kept, timeout);
    const channel = lockChannel(this.key);
    const ownListeners = this.subscriber.isSubscribed(channel) ? '1' : '0';
    return this.run(UNVOTE, [this.key], [owner, channel, this.turn, this.aside, ownListeners], timeout);
  }
}

export function voterFor(member: unknown): Voter {
  const parts = partsOf(member);
  if (parts?.target.kind !== 'lock') throw new TypeError('The members of a RedLock must come from getLock');
  return new Voter(parts.services, parts.target.name);
}
