import { LockLostError, RedisUnavailableError } from '../../errors.js';
import { GONE } from '../../leases/lease.js';
import type { LockServices } from '../../locks/hash/admin.js';
import { HashLock } from '../../locks/hash/hash-lock.js';
import { lockChannel } from '../../locks/hash/keys.js';
import { HASH } from '../../locks/hash/parts.js';
import type { Exchange } from '../../redis/call.js';
import { tagged } from '../../redis/keys.js';
import { PUBLISH, RECEIPTS } from '../../redis/scripts/parts.js';
import { luaPart, Script } from '../../redis/scripts/script.js';
import { now } from '../../util/time.js';
import { ANSWERED, type Attempt, type Channel, type Traits } from '../../waiting/primitive.js';
import flightLua from './flight.lua';
import type { Party } from './party.js';

const script = new Script();
const PART = luaPart(flightLua, RECEIPTS, PUBLISH, HASH);
const START = script.operation('start', PART, { grants: true });
const RENEW = script.operation('renew', PART, { durable: true, urgent: true });
const FINISH = script.operation('finish', PART, { durable: true, givesBack: true });
const ABANDON = script.operation('abandon', PART, { givesBack: true });

const TRAITS: Traits = { kind: 'flight', queue: 'result', ownership: 'non-reentrant' };

type StartReply =
  | number
  | [status: 'granted', id: string]
  | [status: 'running', id: string, ttl: number]
  | [status: 'ended', outcome: string, microsAgo: number]
  | [status: 'mismatch'];

/** What one caller asks for. */
export interface FlightRequest {
  readonly name: string;
  /** A digest, or empty. */
  readonly fingerprint: string;
  readonly keepFor: number;
}

/** Equal for the callers that can share a request. */
export const partyId = ({ fingerprint, name }: FlightRequest): string => `s${fingerprint}:${name}`;

/** One caller's part in a flight: its wait and, if it becomes the runner, its run. */
export class Flight extends HashLock {
  override readonly id: string;
  /** Its work has begun, so its fingerprint stands even if it is never finished. */
  began = false;
  private readonly record = `latchwork_flight:${tagged(this.key)}`;
  private flightId = '';
  private ending: { readonly outcome: string; readonly keepFor: number } | undefined;
  private finishing: Exchange | undefined;
  private finishReply: number | undefined;

  constructor(
    services: LockServices,
    private readonly request: FlightRequest,
    private readonly party: Party,
  ) {
    super(services, TRAITS, request.name);
    this.id = this.store.ids.local + partyId(request);
  }

  /** Waiting for a runner in the same client is no sign of a missed re-entry. */
  override get blockedBy(): string[] {
    return [];
  }

  attempt({ owner, lease }: Attempt): Exchange {
    const { following } = this.party;
    const keys = [this.key, this.record];
    if (following) keys.push(this.outcomeKey(following));
    const args = [
      owner,
      String(lease),
      this.recordTtl(lease),
      this.request.fingerprint,
      String(this.retention),
    ];
    const call = this.run(START, keys, args);
    call.decode = (reply: StartReply) => this.takeIn(reply, call.sentAt);
    return call;
  }

  override answers(arrivedAt: number): boolean {
    return arrivedAt <= this.party.cutoff;
  }

  override renew(owner: string, lease: number, timeout: number): Exchange {
    if (lease === 0) return super.renew(owner, lease, timeout);
    return this.run(RENEW, [this.key, this.record], [owner, String(lease), this.recordTtl(lease)], timeout);
  }

  /** The release will store this. Without it, a waiter takes over. */
  endWith(outcome: string, keepFor: number): void {
    this.ending = { outcome, keepFor };
  }

  release(owner: string, _kept: number, timeout: number): Exchange {
    if (!this.ending) return this.abandon(owner, timeout);
    const { key, party, store } = this;
    const { outcome, keepFor } = this.ending;
    party.follow(this.flightId, now());
    const keys = [key, this.record, this.outcomeKey(this.flightId)];
    const retention = String(party.size > 1 ? this.retention : 0);
    const args = [owner, lockChannel(key), this.request.fingerprint, String(keepFor), retention, outcome];
    const call = store.receipts.run(FINISH, this.name, keys, args, store.receipts.issue());
    const decode = call.decode!;
    call.decode = (reply) => (this.finishReply = decode(reply));
    return (this.finishing = call);
  }

  /** A release counts as done even if Redis never confirms it, but an outcome does not. */
  checkStored(): void {
    const { name, finishing, finishReply } = this;
    if (!finishing) throw new LockLostError(name, 'it was released before the work had ended');
    if (finishReply === undefined) throw new RedisUnavailableError(name, finishing.fault);
    if (finishReply === 0) throw new LockLostError(name, GONE);
  }

  /** A runner that has lost its hold may have cut its work short, so this never stores the outcome. */
  override undo(owner: string): void {
    this.abandon(owner, this.store.cleanupTimeout);
  }

  leave(): void {}

  channels(): Channel[] {
    return [{ name: lockChannel(this.key), key: this.key }];
  }

  /** How long a waiter of this client may take to ask again, if it has met an outage. */
  private get retention(): number {
    return this.store.cleanupTimeout;
  }

  /** The record outlives a dead runner's lease, for the waiters and for the fingerprint. */
  private recordTtl(lease: number): string {
    return String(lease + Math.max(this.request.keepFor, this.retention));
  }

  private outcomeKey(flightId: string): string {
    return `latchwork_outcome:${tagged(this.key)}:${flightId}`;
  }

  private abandon(owner: string, timeout: number): Exchange {
    const args = [owner, lockChannel(this.key), this.began ? '1' : '0'];
    return this.run(ABANDON, [this.key, this.record], args, timeout);
  }

  private takeIn(reply: StartReply, sentAt: number): number {
    if (typeof reply === 'number') return reply;
    switch (reply[0]) {
      case 'granted':
        this.party.follow((this.flightId = reply[1]), sentAt);
        return 1;
      case 'running':
        this.party.follow(reply[1], sentAt);
        return -reply[2];
      case 'ended':
        this.party.conclude(reply[1], sentAt - reply[2] / 1000);
        return ANSWERED;
      case 'mismatch':
        this.party.conclude(null, sentAt);
        return ANSWERED;
    }
  }
}
