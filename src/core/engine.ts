import { inspect } from 'node:util';
import { ClientClosedError } from '../errors.js';
import { Subscriber } from '../pubsub/subscriber.js';
import { Transport, type TransportSettings } from '../redis/transport.js';
import { ChurnMap } from '../util/churn-map.js';
import { Ids } from '../util/ids.js';
import { now, sleep } from '../util/time.js';
import { Alarms } from '../util/alarms.js';
import type { Flow } from '../ownership/flow.js';
import type { Grant } from './grant.js';
import { findHold } from './hold.js';
import { ANSWER_TIME, type Terms } from '../options.js';
import type { LeasedPrimitive, Primitive } from './primitive.js';
import { Receipts } from './receipts.js';
import { Reentries } from './reentries.js';
import type { Reporter } from './reporter.js';
import { Rooms } from './rooms.js';
import { type Outcome, Waiter } from './waiter.js';
import { Watchdog } from './watchdog.js';

const CLEANUP_GRACE = 10_000;
const CLOSING_POLL = 5;

export interface Settings extends Omit<TransportSettings, 'stallTimeout' | 'resendWindow'> {
  readonly watchdogTimeout: number;
}

/** One client's machinery, and its record of who waits for and who holds each name. */
export class Engine {
  readonly ids = new Ids();
  readonly alarms = new Alarms();
  readonly rooms = new Rooms();
  readonly transport: Transport;
  readonly subscriber: Subscriber;
  readonly keyPrefix: string;
  readonly watchdogTimeout: number;
  readonly outageTimeout: number;
  /** How long to keep trying to undo something that nobody waits for. */
  readonly cleanupPatience: number;
  readonly receipts: Receipts;
  /** Aborts when the client starts to close. */
  readonly closing = new AbortController();
  /** Unowned permits taken and not yet given back here. Closing before their release would lose them. */
  permitsOut = 0;
  private closed: Promise<void> | undefined;
  private readonly watchdog = new Watchdog(this);
  private readonly grants = new ChurnMap<Grant[]>();
  /** How many RedLock grants, of any client, stand on this one's connections. */
  private partnerGrants = 0;
  private readonly formerHolders = new Map<string, number>();

  constructor(
    settings: Settings,
    readonly reporter: Reporter,
  ) {
    this.watchdogTimeout = settings.watchdogTimeout;
    this.outageTimeout = settings.outageTimeout;
    this.cleanupPatience = this.outageTimeout + CLEANUP_GRACE;
    const receiptTtl = this.outageTimeout + this.cleanupPatience;
    this.receipts = new Receipts(this, String(receiptTtl));
    // Long enough for a WAIT, and short enough to replace a dead socket before a lease ends.
    const stallTimeout = Math.min(Math.max(this.watchdogTimeout / 4, 2000), 3000);
    const resendWindow = receiptTtl - CLEANUP_GRACE / 2;
    this.transport = new Transport({ ...settings, stallTimeout, resendWindow }, reporter);
    this.transport.onInterruption = () => this.watchdog.checkAll();
    this.subscriber = new Subscriber(this.transport, reporter);
    this.keyPrefix = this.transport.keyPrefix;
  }

  /** Calls back exactly once, perhaps before it returns. */
  acquire(
    primitive: Primitive,
    terms: Terms,
    flow: Flow,
    onOutcome: (outcome: Outcome) => void,
    onError: (error: unknown) => void,
  ): void {
    if (terms.signal?.aborted) onError(terms.signal.reason);
    else this.seat(new Waiter(primitive, terms, flow, onOutcome, onError));
  }

  /** `acquire` for what no flow owns. */
  request(primitive: Primitive, terms: Terms): Promise<Outcome> {
    return new Promise((resolve, reject) => this.acquire(primitive, terms, undefined, resolve, reject));
  }

  /** Lets a holder re-enter, and has anyone else wait in line. */
  seat(waiter: Waiter): void {
    const { primitive, terms, flow } = waiter;
    const found = terms.reentrant ? findHold(flow, this, primitive.id) : undefined;
    const outer = found?.grant.primitive.traits.ownership ? found : undefined;
    try {
      if (outer?.error) throw outer.error;
      (primitive as LeasedPrimitive).checkEntry?.(flow, outer?.grant);
    } catch (error) {
      return waiter.abort(error);
    }
    if (outer) (outer.grant.reentries ??= new Reentries(outer.grant)).join(waiter, outer);
    else if (this.closed) waiter.abort(new ClientClosedError(primitive.name));
    else this.rooms.roomFor(primitive).join(waiter);
  }

  grantsOf(id: string): readonly Grant[] | undefined {
    return this.grants.get(id);
  }

  allGrants(): Grant[] {
    const all: Grant[] = [];
    for (const group of this.grants.values()) for (const grant of group) all.push(grant);
    return all;
  }

  /** False spares a search through a flow that may hold thousands of other locks. */
  mayBeHeld(id: string): boolean {
    return this.grants.get(id) !== undefined || this.formerHolders.has(id);
  }

  /** Makes this client's holders find out at once whether Redis still has their grants. */
  async checkGrants(id: string): Promise<void> {
    await Promise.allSettled((this.grants.get(id) ?? []).map((grant) => grant.extend(0)));
  }

  /** Makes the next release of this name go to Redis. */
  endTurn(id: string): void {
    this.rooms.sharedRoom(id)?.endTurn();
    for (const grant of this.grantsOf(id) ?? []) grant.turnEnds = 0;
  }

  addGrant(grant: Grant): void {
    if (this.grants.size === 0) this.watchdog.start();
    grant.primitive.partners?.forEach((partner) => partner.partnerGrants++);
    const group = this.grants.get(grant.primitive.id);
    if (group) grant.index = group.push(grant) - 1;
    else this.grants.set(grant.primitive.id, [grant]);
  }

  removeGrant(grant: Grant): void {
    const group = this.grants.get(grant.primitive.id)!;
    const last = group.pop()!;
    grant.primitive.partners?.forEach((partner) => partner.partnerGrants--);
    if (last !== grant) (group[grant.index] = last).index = grant.index;
    if (group.length === 0) this.grants.delete(grant.primitive.id);
    if (this.grants.size === 0) this.watchdog.stop();
    // Its attempt leaves in the same batch as the release, a round trip before any message could come.
    this.rooms.firstInFile(grant.primitive.id)?.followUp(0);
  }

  countFormerHolders(id: string, change: number): void {
    const count = (this.formerHolders.get(id) ?? 0) + change;
    if (count > 0) this.formerHolders.set(id, count);
    else this.formerHolders.delete(id);
  }

  close(grace: number): Promise<void> {
    if (this.closed) return this.closed;
    this.closed = this.drain(grace);
    this.closing.abort();
    for (const room of this.rooms.all()) {
      room.evict((waiter) => new ClientClosedError(waiter.primitive.name));
    }
    return this.closed;
  }

  /** Keeps the credentials out of a logged lock or hold. */
  [inspect.custom](): string {
    return '[Engine]';
  }

  toJSON(): undefined {
    return undefined;
  }

  private async drain(grace: number): Promise<void> {
    await waitWhile(() => this.grants.size + this.partnerGrants + this.permitsOut > 0, grace);
    for (const grant of this.allGrants()) {
      grant.lose('the client was closed', new ClientClosedError(grant.primitive.name));
    }
    await waitWhile(() => this.transport.progressing, ANSWER_TIME);
    this.subscriber.close();
    this.transport.close();
  }
}

async function waitWhile(condition: () => boolean, limit: number): Promise<void> {
  const end = now() + limit;
  await Promise.resolve();
  while (condition() && now() < end) await sleep(CLOSING_POLL);
}
