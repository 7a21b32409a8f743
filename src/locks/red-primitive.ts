import type { Engine } from '../core/engine.js';
import { layout } from '../core/layout.js';
import { type Bid, type Channel, LeasedPrimitive, type Traits } from '../core/primitive.js';
import type { Exchange } from '../redis/call.js';
import { lockScript } from './hash-primitive.js';
import { PlainPrimitive } from './lock.js';
import { Quorum } from './quorum.js';

const VOTE = lockScript.operation('vote', { durable: true });
const UNVOTE = lockScript.operation('unvote');

const TRAITS: Traits = { kind: 'red', queue: 'exclusive', handOver: 'free', ownership: 'exclusive' };

/** How long a release is still offered to a server that has stopped answering. */
const RELEASE_PATIENCE = 5000;
const LONGEST_BACKOFF = 1000;
const HASTY_RETREATS = 3;

export const SAME_SERVER = 'The members of a RedLock must be on different servers';

/** One server's part in a RedLock. */
export class Voter extends PlainPrimitive {
  override attempt({ owner, lease }: Pick<Bid, 'owner' | 'lease'>): Exchange {
    return this.run(
      VOTE,
      [this.key],
      this.flagged([owner, String(lease), layout.turn(this.key), this.aside()]),
    );
  }

  override release(owner: string, kept: number, patience: number): Exchange {
    if (kept > 0) return super.release(owner, kept, patience);
    const channel = layout.lockChannel(this.key);
    const ownListeners = this.engine.subscriber.isSubscribed(channel) ? '1' : '0';
    const args = [owner, channel, layout.turn(this.key), this.aside(), ownListeners];
    return this.run(UNVOTE, [this.key], args, patience);
  }

  private aside(): string {
    return `not ${this.engine.ids.ticket}`;
  }
}

/** The latest attempt on each server for one owner. */
interface Ballot {
  readonly owner: string;
  readonly votes: Exchange[];
}

/** One owner on a majority of servers. */
export class RedPrimitive extends LeasedPrimitive {
  readonly majority: number;
  override readonly partners: readonly Engine[];
  private ballot: Ballot | undefined;
  private lastRecount: Quorum | undefined;
  private splits = 0;

  constructor(
    engine: Engine,
    private readonly voters: Voter[],
  ) {
    const places = voters.map((voter) => voter.place);
    super(engine, TRAITS, voters[0]!.name, `q${places.sort().join('\0')}`);
    this.partners = voters.map((voter) => voter.engine);
    this.majority = Math.floor(voters.length / 2) + 1;
  }

  attempt(bid: Bid): Exchange {
    const { owner } = bid;
    const votes = this.voters.map((voter) => voter.attempt(bid));
    this.ballot = { owner, votes };
    return this.quorum(votes, (quorum) => {
      const { yes, no, pending, impatient } = quorum;
      if (yes >= this.majority) return this.sharesServer() ? new TypeError(SAME_SERVER) : this.won();
      const beaten = no > votes.length - this.majority;
      const split = yes + no >= this.majority && (impatient || yes + pending < this.majority);
      if (!beaten && !split) return undefined;
      // Only all the answers tell a split from a holder, behind which a waiter should sleep and not poll.
      if (bid.stance === 'rewait' && this.splits >= HASTY_RETREATS && pending > 0 && !impatient)
        return undefined;
      return this.sharesServer() ? new TypeError(SAME_SERVER) : this.retreat(quorum, bid);
    });
  }

  renew(owner: string, lease: number, patience: number): Exchange {
    const limit = Math.min(patience, this.engine.outageTimeout);
    const missing = new Set(this.voters.keys());
    const votes = this.voters.map((voter) => voter.renew(owner, lease, limit));
    return this.quorum(votes, (quorum) => {
      const answer = this.stillHeld(quorum);
      // With the majority confirmed, it spreads to servers that it missed or that have forgotten it.
      for (const server of answer === 1 && lease > 0 && this.ballot?.owner === owner ? missing : []) {
        if (quorum.replies[server] !== 0) continue;
        missing.delete(server);
        this.ballot!.votes[server]!.cancel();
        this.ballot!.votes[server] = this.voters[server]!.attempt({ owner, lease });
      }
      return answer;
    });
  }

  override recount(owner: string, count: number, lease: number, patience: number): Exchange {
    // A straggler that is sent again would write its old count over this one.
    if (this.lastRecount?.settled) this.lastRecount.cancel();
    const votes = this.voters.map((voter) => voter.recount(owner, count, lease, patience));
    return (this.lastRecount = this.quorum(votes, (quorum) => this.stillHeld(quorum)));
  }

  release(owner: string, kept: number, patience: number): Exchange {
    const ballot = this.ballot?.owner === owner ? this.ballot : undefined;
    if (ballot) this.ballot = undefined;
    // A vote that is on the wire lands before its release. One that waits to be sent never leaves.
    for (const vote of ballot?.votes ?? []) vote.cancel();
    const votes = this.voters.map((voter) =>
      voter.release(owner, kept, Math.min(patience, RELEASE_PATIENCE)),
    );
    return this.quorum(votes, ({ replies, yes, no, pending, impatient }) => {
      // A release that was sent again finds nothing, because the first one worked.
      const denials = replies.filter((reply, server) => reply === 0 && !votes[server]!.fault).length;
      if (denials > votes.length - this.majority) return 0;
      const enough = yes + no - denials >= this.majority;
      return enough || (yes + no >= this.majority && (impatient || pending === 0)) ? 1 : undefined;
    });
  }

  /** No server keeps a line for it, but others may sleep on a release or a vote that it kept quiet. */
  leave(): void {
    for (const voter of this.voters) voter.leave();
  }

  channels(): Channel[] {
    return this.voters.map((voter) => ({ name: layout.lockChannel(voter.key), source: voter }));
  }

  private quorum(votes: Exchange[], decide: (quorum: Quorum) => number | Error | undefined): Quorum {
    return new Quorum([...votes], this.majority, this.engine.alarms, decide);
  }

  private stillHeld({ yes, no }: Quorum): number | undefined {
    if (yes >= this.majority) return 1;
    return no > this.voters.length - this.majority ? 0 : undefined;
  }

  /** Two addresses may lead to one server, which shows only once both are connected. */
  private sharesServer(): boolean {
    const servers = this.voters.map(({ engine, key }) => engine.transport.runIdOf(key));
    return servers.some((server, at) => server !== undefined && servers.indexOf(server) < at);
  }

  private won(): number {
    this.splits = 0;
    return 1;
  }

  /** Gives back the stray votes, and tells when to ask again. */
  private retreat(quorum: Quorum, { owner, stance }: Bid): number {
    quorum.cancel();
    const refusals: number[] = [];
    this.voters.forEach((voter, server) => {
      const reply = quorum.replies[server];
      if (reply !== undefined && reply <= 0) {
        refusals.push(-reply);
      } else if (quorum.votes[server]!.sentAt > 0) {
        // Quietly, or the waiters would wake each other for ever. One that will not ask again must wake them.
        voter.release(owner, 1, RELEASE_PATIENCE);
        if (stance === 'try') voter.leave();
      }
    });
    // Whoever got the votes will ask again, or publish a release.
    if (quorum.yes === 0 && (quorum.pending === 0 || quorum.impatient)) return -Math.min(...refusals);
    // Perhaps nobody has won. Each tries again after a random pause of its own.
    const backoff = Math.min(2 ** ++this.splits, LONGEST_BACKOFF);
    return -Math.min(...refusals, backoff * (0.5 + Math.random()));
  }
}
