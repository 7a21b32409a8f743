import type { Shutdown } from '../../leases/shutdown.js';
import type { Subscriber } from '../../pubsub/subscriber.js';
import type { Exchange } from '../../redis/call.js';
import { ANY_EXISTS } from '../../redis/scripts/parts.js';
import { luaPart } from '../../redis/scripts/script.js';
import { reservationId, RESERVATIONS, withRank } from '../../waiting/line/reservations.js';
import type { Attempt, Channel } from '../../waiting/primitive.js';
import type { Services } from '../../waiting/services.js';
import { lockScript } from '../hash/hash-lock.js';
import { HASH } from '../hash/parts.js';
import { partsOf } from '../lock.js';
import { PlainPrimitive } from '../plain/plain-lock.js';
import redLock from './red-lock.lua';

const VOTE = lockScript.operation('vote', luaPart(redLock, ANY_EXISTS, HASH, RESERVATIONS), { grants: true });

/** One server's part in a RedLock. */
export class Voter extends PlainPrimitive {
  readonly shutdown: Shutdown;
  private readonly subscriber: Subscriber;

  constructor(services: Services, name: string) {
    super(services, name);
    this.subscriber = services.subscriber;
    this.shutdown = services.shutdown;
  }

  override attempt(attempt: Attempt): Exchange {
    const { owner, lease, intent, waitingSince } = attempt;
    const rank = intent === 'wait' || intent === 'rewait' ? reservationId(waitingSince) : undefined;
    return this.run(VOTE, [this.key], withRank([owner, String(lease), this.turn, intent], attempt, rank));
  }

  /** Asks for this server's vote for an owner that has the majority already. */
  joinMajority(owner: string, lease: number): Exchange {
    return this.run(VOTE, [this.key], [owner, String(lease), this.turn, 'keep']);
  }

  override channels(): Channel[] {
    return super.channels().map((channel) => ({ ...channel, subscriber: this.subscriber }));
  }
}

export function voterFor(member: unknown): Voter {
  const parts = partsOf(member);
  if (parts?.target.kind !== 'lock') throw new TypeError('The members of a RedLock must come from getLock');
  return new Voter(parts.services, parts.target.name);
}
