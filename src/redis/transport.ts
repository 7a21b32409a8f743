import { nextTick } from 'node:process';
import { ClientClosedError, KeyConflictError, RedisUnavailableError } from '../errors.js';
import type { Warner } from '../events.js';
import { List } from '../util/list.js';
import { noop } from '../util/noop.js';
import { clearInterval, clearTimeout, now, setInterval, setTimeout } from '../util/time.js';
import { Call } from './call.js';
import { type Connection, Dialer } from './connection.js';
import { Doubt, isPassing, LastingFault, withoutCommand } from './faults.js';
import { Lane, type LaneOwner } from './lane.js';
import { Primary, type ReplicaAck } from './primary.js';
import type { Operation } from './scripts/script.js';
import { slotOf, tagOfSlot } from './slots.js';
import { type RedisTarget, resolveTarget, type Target } from './target.js';
import type { Topology } from './topology.js';

const TICK = 25;
const SHORTEST_PAUSE = 10;
const LONGEST_PAUSE = 250;
/** With the default `outageTimeout`, this outlasts Cluster's default node timeout. */
const DOUBT_ALLOWANCE = 10_000;

export interface TransportSettings {
  readonly redis: RedisTarget;
  readonly outageTimeout: number;
  readonly keyPrefix: string;
  readonly stallTimeout: number;
  /** In real time, which goes on while the process is paused. */
  readonly resendWindow: number;
  readonly replicaAck: ReplicaAck;
}

interface Route {
  readonly primary: Primary;
  readonly lane: Lane;
  /** For calls that must not queue behind a WAIT. It connects only where there are replicas. */
  readonly urgentLane: Lane;
}

/** Takes each call to its primary, and sends it again after a passing fault until its time is up. */
export class Transport implements LaneOwner {
  readonly target: Target;
  readonly topology: Topology;
  readonly publishing: 'classic' | 'sharded';
  /** ioredis's and then ours. */
  readonly keyPrefix: string;
  slotBound: boolean;
  /** A connection ended, so anything may have happened to the keys. */
  onInterruption: () => void = noop;
  onPrimaryChange: () => void = noop;
  private readonly dialer: Dialer;
  private readonly routes = new Map<string, Route>();
  private readonly pending = new List<Call>();
  private parked: Call[] = [];
  private ticker: NodeJS.Timeout | undefined;
  /** Stands still while the event loop is blocked, so that our own pause is not taken for an outage. */
  private clock = 0;
  private retryTimer: NodeJS.Timeout | undefined;
  private pause = 0;
  private lastRetryAt = 0;
  private refreshing: Promise<void> | undefined;
  private closed = false;

  constructor(
    private readonly settings: TransportSettings,
    private readonly warner: Warner,
  ) {
    this.dialer = new Dialer(settings.stallTimeout);
    this.target = resolveTarget(settings.redis, this.dialer, settings.outageTimeout, warner);
    this.topology = this.target.topology;
    this.keyPrefix = this.target.keyPrefix + settings.keyPrefix;
    this.topology.onChange = () => this.followPrimaries();
    this.slotBound = this.topology.clustered;
    this.publishing = this.topology.clustered ? 'sharded' : 'classic';
  }

  /** The first key decides the primary. `patience` is how long the call rides out an outage. */
  run<Reply = number>(
    operation: Operation,
    objectName: string,
    keys: readonly string[],
    args: readonly string[],
    patience: number = this.settings.outageTimeout,
  ): Call<Reply> {
    const expiresAt = this.clock + patience + TICK;
    const call = new Call<Reply>(this.pending, operation, objectName, keys, args, expiresAt);
    this.pending.push(call);
    if (this.closed) {
      nextTick(() => call.reject(new ClientClosedError(objectName)));
    } else {
      this.ticker ??= this.startClock();
      this.dispatch(call);
    }
    return call;
  }

  /** Whether a call is under way that has met no fault. */
  get progressing(): boolean {
    return this.pending.toArray().some((call) => !call.fault);
  }

  primaryOf(key: string): string | undefined {
    return this.topology.primaryOf(this.topology.clustered ? slotOf(key) : 0);
  }

  /** The same for two clients of one server, whatever each calls it. Known once connected. */
  runIdOf(key: string): string | undefined {
    return this.routes.get(this.primaryOf(key) ?? '')?.primary.runId;
  }

  /** A hash tag that leads to each primary now known. */
  primaryTags(): string[] {
    return [...this.topology.primaries().values()].map(tagOfSlot);
  }

  dial(address: string): Connection {
    const connection = this.dialer.dial(this.topology.optionsFor(address));
    this.routeTo(address).primary.adopt(connection);
    return connection;
  }

  rejectIfStale(call: Call, time: number): boolean {
    const stale = call.expiresAt < Infinity && time - call.firstSentAt > this.settings.resendWindow;
    // Later, since the lane is in the middle of sending.
    if (stale) nextTick(() => call.reject(new RedisUnavailableError(call.objectName, call.fault)));
    return stale;
  }

  interrupted(): void {
    if (!this.closed) nextTick(this.onInterruption);
  }

  /** Asks who the primaries are, unless that question is already out. */
  refresh(): Promise<void> {
    return (this.refreshing ??= this.topology
      .refresh()
      .catch((error: Error) => {
        for (const call of this.parked) {
          if (this.primaryOf(call.keys[0]!)) continue;
          call.fault = withoutCommand(error);
          if (!isPassing(error)) call.reject(new RedisUnavailableError(call.objectName, error));
        }
      })
      .finally(() => (this.refreshing = undefined)));
  }

  failed(call: Call, fault: Error, address: string): void {
    if (call.done) return;
    const [word, , destination] = fault.message.split(' ');
    const wasAsking = call.asking;
    call.asking = false;
    if (fault.message.includes('WRONGTYPE')) return call.reject(new KeyConflictError(call.objectName));
    if (word === 'NOSCRIPT') return this.dispatch(call);
    // One forbidden key fails the whole batch.
    if (word === 'NOPERM' && !call.alone) return this.sendAlone(call);
    if (call.slot < 0 && /CROSSSLOT|same slot/.test(fault.message)) {
      this.slotBound = true;
      return this.dispatch(call);
    }
    if (word === 'MOVED' || word === 'ASK') {
      if (!this.topology.clustered) {
        const advice = new LastingFault(
          'the server is one node of a cluster: pass an ioredis Cluster as redis',
        );
        return call.reject(new RedisUnavailableError(call.objectName, advice));
      }
      if (word === 'MOVED' || wasAsking) return this.park(call);
      // Redis 6.2 says ASK when any key of a batch is missing, though this call's may still be here.
      if (!call.alone) return this.sendAlone(call);
      call.asking = true;
      // A node that does not know its own host leaves it out.
      const host = destination!.startsWith(':') ? address.slice(0, address.lastIndexOf(':')) : '';
      return this.routeTo(host + destination!).lane.push(call);
    }
    if (!isPassing(fault)) return call.reject(new RedisUnavailableError(call.objectName, fault));
    if (fault instanceof Doubt && call.operation.patient && !call.extended) {
      call.extended = true;
      call.expiresAt += DOUBT_ALLOWANCE;
    }
    call.fault = fault;
    call.alone ||= word === 'TRYAGAIN';
    this.park(call);
  }

  close(): void {
    this.closed = true;
    clearInterval(this.ticker);
    clearTimeout(this.retryTimer);
    for (const call of this.pending.toArray()) call.reject(new ClientClosedError(call.objectName));
    this.dialer.close();
  }

  private dispatch(call: Call): void {
    if (this.topology.clustered && call.slot < 0) call.slot = slotOf(call.keys[0]!);
    const address = this.topology.primaryOf(call.slot);
    if (address === undefined) return this.park(call);
    const { primary, lane, urgentLane } = this.routeTo(address);
    (call.operation.urgent && primary.acksNeeded > 0 ? urgentLane : lane).push(call);
  }

  private sendAlone(call: Call): void {
    call.alone = true;
    this.dispatch(call);
  }

  private routeTo(address: string): Route {
    let route = this.routes.get(address);
    if (!route) {
      const primary = new Primary(address, this.settings.replicaAck, this.topology, this.warner);
      route = { primary, lane: new Lane(primary, this), urgentLane: new Lane(primary, this) };
      this.routes.set(address, route);
    }
    return route;
  }

  /** All parked calls share one timer, whose pause grows for as long as faults keep coming. */
  private park(call: Call): void {
    this.parked.push(call);
    if (this.retryTimer) return;
    const sameOutage = now() - this.lastRetryAt < 2 * LONGEST_PAUSE;
    this.pause = sameOutage ? Math.min(this.pause * 1.5, LONGEST_PAUSE) : SHORTEST_PAUSE;
    this.pause = Math.max(this.pause, SHORTEST_PAUSE);
    this.retryTimer = setTimeout(() => this.retry(), this.pause * (0.5 + Math.random() / 2));
    void this.refresh();
  }

  private retry(): void {
    clearTimeout(this.retryTimer);
    this.retryTimer = undefined;
    this.lastRetryAt = now();
    const calls = this.parked;
    this.parked = [];
    for (const call of calls) if (!call.done) this.dispatch(call);
  }

  private followPrimaries(): void {
    const primaries = this.topology.primaries();
    const reason = new Error('the primary has changed');
    for (const [address, { lane, urgentLane }] of this.routes) {
      if (primaries.has(address)) continue;
      lane.disconnect(reason);
      urgentLane.disconnect(reason);
    }
    this.retry();
    this.onPrimaryChange();
  }

  private startClock(): NodeJS.Timeout {
    let lastTickAt = now();
    return setInterval(() => {
      const time = now();
      this.clock += Math.min(time - lastTickAt, 4 * TICK);
      lastTickAt = time;
      this.expire();
    }, TICK).unref();
  }

  private expire(): void {
    const expired: Call[] = [];
    for (let call = this.pending.first; call; call = call.next) {
      if (call.expiresAt <= this.clock) expired.push(call);
    }
    for (const call of expired) call.reject(new RedisUnavailableError(call.objectName, call.fault));
    if (this.pending.first) return;
    clearInterval(this.ticker);
    this.ticker = undefined;
  }
}
