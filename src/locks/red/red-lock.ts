import type { Exchange } from '../../redis/call.js';
import { reservationId } from '../../waiting/line/reservations.js';
import {
  type Attempt,
  type Channel,
  COLLISION,
  LeasedPrimitive,
  type Traits,
} from '../../waiting/primitive.js';
import type { Services } from '../../waiting/services.js';
import { combineInspections } from '../hash/admin.js';
import type { Inspection, LockState, RLock } from '../rlock.js';
import { askMajority, Quorum } from './quorum.js';
import { type Voter, voterFor } from './voter.js';

const TRAITS: Traits = { kind: 'red', queue: 'exclusive', handOver: 'local', ownership: 'exclusive' };

/** How long a release is still offered to a server that has stopped answering. */
const RELEASE_TIMEOUT = 5000;
const QUICK_RETRIES = 3;
const SAME_SERVER = 'The members of a RedLock must be on different servers';

/** A lock that is held on a majority of independent servers, so that it outlives a minority of them. */
export type RedLock = RLock;

/** The requests that won a hold. */
interface Ballot {
  readonly votes: Exchange[];
  readonly replies: Quorum['replies'];
  /** Set if a vote that is still unanswered may reserve the name. */
  readonly waitingSince: number | undefined;
}

/** One owner on a majority of servers. */
export class RedPrimitive extends LeasedPrimitive implements LockState {
  readonly location: string;
  private readonly majority: number;
  private readonly voters: Voter[];
  /** For each owner that has won, its latest attempt on each server. */
  private readonly ballots = new Map<string, Ballot>();
  private lastRecount: Quorum | undefined;

  /** `members` are locks, as the user passed them. */
  constructor(
    private readonly services: Pick<Services, 'store' | 'grants' | 'alarms'>,
    members: unknown[],
  ) {
    const voters = members.map(voterFor);
    const servers = new Set(voters.map(({ store }) => store.transport.deploymentId));
    if (servers.size < voters.length) throw new TypeError(SAME_SERVER);
    const locations = voters.map((voter) => voter.location);
    const location = `q${locations.sort().join('\0')}`;
    super(services.store, TRAITS, voters[0]!.name, location);
    this.location = location;
    this.voters = voters;
    this.majority = Math.floor(voters.length / 2) + 1;
  }

  override get servers(): readonly Voter[] {
    return this.voters;
  }

  async inspect(detailed: boolean): Promise<Inspection | null> {
    const answers = await askMajority(this.voters, this.services.alarms, (voter) => voter.inspect(detailed));
    return combineInspections(answers, this.majority);
  }

  async forceUnlock(): Promise<boolean> {
    const freed = await askMajority(this.voters, this.services.alarms, (voter) => voter.forceUnlock());
    await this.services.grants.check(this.id);
    return freed.includes(true);
  }

  /** The members' clients wait for this grant when they close, since it needs their connections. */
  onGrantStart(): void {
    for (const { shutdown } of this.voters) shutdown.addDependents(1);
  }

  onGrantEnd(owner: string): void {
    this.cancelVotes(owner);
    for (const { shutdown } of this.voters) shutdown.addDependents(-1);
  }

  attempt(attempt: Attempt): Exchange {
    const votes = this.voters.map((voter) => voter.attempt(attempt));
    return this.quorum(votes, (quorum) => {
      const { yes, no, pending, stragglersTimedOut } = quorum;
      if (yes >= this.majority)
        return this.sharesServer() ? new TypeError(SAME_SERVER) : this.won(quorum, attempt, votes);
      const beaten = no > votes.length - this.majority;
      const split = yes + no >= this.majority && (stragglersTimedOut || yes + pending < this.majority);
      if (!beaten && !split) return undefined;
      // After repeated collisions, wait for every answer: if another has won, we can sleep instead of polling.
      if (
        attempt.intent === 'rewait' &&
        attempt.collisions >= QUICK_RETRIES &&
        pending > 0 &&
        !stragglersTimedOut
      )
        return undefined;
      return this.sharesServer() ? new TypeError(SAME_SERVER) : this.withdrawVotes(quorum, attempt);
    });
  }

  renew(owner: string, lease: number, timeout: number): Exchange {
    const limit = Math.min(timeout, this.services.grants.outageTimeout);
    const missing = new Set(this.voters.keys());
    const votes = this.voters.map((voter) => voter.renew(owner, lease, limit));
    return this.quorum(votes, (quorum) => {
      const answer = this.stillHeld(quorum);
      // With the majority confirmed, it spreads to servers that it missed or that have forgotten it.
      const ballot = this.ballots.get(owner)?.votes;
      if (answer !== 1 || lease === 0 || !ballot) return answer;
      for (const server of missing) {
        if (quorum.replies[server] !== 0) continue;
        missing.delete(server);
        ballot[server]!.cancel();
        ballot[server] = this.voters[server]!.joinMajority(owner, lease);
      }
      return answer;
    });
  }

  override recount(owner: string, count: number, lease: number, timeout: number): Exchange {
    // A slow server's earlier request could be resent, and write its old count over this one.
    if (this.lastRecount?.settled) this.lastRecount.cancel();
    const votes = this.voters.map((voter) => voter.recount(owner, count, lease, timeout));
    return (this.lastRecount = this.quorum(votes, (quorum) => this.stillHeld(quorum)));
  }

  release(owner: string, kept: number, timeout: number): Exchange {
    this.cancelVotes(owner);
    const votes = this.voters.map((voter) => voter.release(owner, kept, Math.min(timeout, RELEASE_TIMEOUT)));
    return this.quorum(votes, ({ replies, yes, no, pending, stragglersTimedOut }) => {
      // A release that was sent again finds nothing, because the first one worked.
      const denials = replies.filter((reply, server) => reply === 0 && !votes[server]!.fault).length;
      if (denials > votes.length - this.majority) return 0;
      const enough = yes + no - denials >= this.majority;
      return enough || (yes + no >= this.majority && (stragglersTimedOut || pending === 0)) ? 1 : undefined;
    });
  }

  /** Others may be asleep because of its reservation, or because it released or withdrew quietly. */
  leave(_owner: string, waitingSince: number): void {
    this.unreserve(reservationId(waitingSince));
    for (const voter of this.voters) voter.leave();
  }

  reserve(id: string): void {
    for (const voter of this.voters) voter.reserve(id);
  }

  unreserve(id: string): void {
    for (const voter of this.voters) voter.unreserve(id);
  }

  channels(): Channel[] {
    return this.voters.flatMap((voter) => voter.channels());
  }

  /** A vote that is on the wire lands before its release. One that waits to be sent never leaves. */
  private cancelVotes(owner: string): void {
    const ballot = this.ballots.get(owner);
    this.ballots.delete(owner);
    ballot?.votes.forEach((vote, server) => {
      vote.cancel();
      // Its answer will not be heard now, and a refusal would have reserved the name.
      if (ballot.waitingSince !== undefined && ballot.replies[server] === undefined)
        this.voters[server]!.unreserve(reservationId(ballot.waitingSince));
    });
  }

  private quorum(votes: Exchange[], decide: (quorum: Quorum) => number | Error | undefined): Quorum {
    return new Quorum([...votes], this.majority, this.services.alarms, decide);
  }

  private stillHeld({ yes, no }: Quorum): number | undefined {
    if (yes >= this.majority) return 1;
    return no > this.voters.length - this.majority ? 0 : undefined;
  }

  /** Two addresses may lead to one server, which shows only once both are connected. */
  private sharesServer(): boolean {
    const servers = this.voters.map(({ store, key }) => store.transport.runIdOf(key));
    return servers.some((server, at) => server !== undefined && servers.indexOf(server) < at);
  }

  private won({ no, replies }: Quorum, { owner, intent, waitingSince }: Attempt, votes: Exchange[]): number {
    this.ballots.set(owner, { votes, replies, waitingSince: intent === 'wait' ? waitingSince : undefined });
    const hasReserved = intent === 'wait' ? no > 0 : intent !== 'try';
    if (hasReserved) this.unreserve(reservationId(waitingSince));
    return 1;
  }

  /** Gives back the stray votes, and tells when to ask again. */
  private withdrawVotes(quorum: Quorum, { owner, intent }: Attempt): number {
    quorum.cancel();
    const refusals: number[] = [];
    this.voters.forEach((voter, server) => {
      const reply = quorum.replies[server];
      if (reply !== undefined && reply <= 0) {
        refusals.push(-reply);
      } else if (quorum.votes[server]!.sentAt > 0) {
        // Quietly, or the waiters would wake each other for ever. One that will not ask again must wake them.
        voter.release(owner, 1, RELEASE_TIMEOUT);
        if (intent === 'try') voter.leave();
      }
    });
    const wonNothing = quorum.yes === 0 && (quorum.pending === 0 || quorum.stragglersTimedOut);
    // Whoever got all the votes will announce its release. If they are split, perhaps nobody has won.
    return wonNothing ? -Math.min(...refusals) : COLLISION;
  }
}
