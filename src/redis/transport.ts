import { ClientClosedError, KeyConflictError, RedisUnavailableError } from '../errors.js';
import type { Warner } from '../events.js';
import { noop } from '../util/noop.js';
import { nextTick } from '../util/time.js';
import { Batching } from './batching.js';
import { CallQueue } from './call-queue.js';
import { Call, PendingCalls } from './call.js';
import type { Connection } from './connection/connection.js';
import { Dialer } from './connection/dialer.js';
import { isPassing, LastingFault, NOT_A_CLUSTER, Pause, refusesWrites } from './faults.js';
import type { PipelineSettings } from './pipeline.js';
import { Retries } from './retries.js';
import { Survey } from './routing/survey.js';
import type { Operation } from './scripts/script.js';
import { slotOf, tagOfSlot } from './slots.js';
import { resolveTarget, type TargetSettings } from './target.js';
import { Primary, type PrimaryContext } from './topology/primary.js';
import type { ReplicaAck } from './topology/replication.js';
import { Restarts } from './topology/restarts.js';
import type { Topology } from './topology/topology.js';

export interface TransportSettings extends TargetSettings {
  readonly keyPrefix: string;
  readonly stallTimeout: number;
  /** For how long after its first sending a call may be sent again. It runs on while the process is paused. */
  readonly resendWindow: number;
  readonly replicaAck: ReplicaAck;
}

interface Route {
  readonly primary: Primary;
  readonly queue: CallQueue;
  /** For calls that must not wait behind another's WAIT. It connects only where there are replicas. */
  readonly urgentQueue: CallQueue;
}

/** Takes each call to its primary, and sends it again after a passing fault until its time is up. */
export class Transport {
  /** Equal for two clients that were given the same servers. */
  readonly deploymentId: string;
  /** Equal for two clients that were given the same servers and database. */
  readonly serverId: string;
  readonly clustered: boolean;
  /** The template's `keyPrefix`, followed by the client's. */
  readonly keyPrefix: string;
  readonly dialer: Dialer;
  /** A connection ended, so anything may have happened to the keys. */
  onInterruption: () => void = noop;
  onPrimaryChange: () => void = noop;
  private readonly topology: Topology;
  private readonly pipelineSettings: PipelineSettings;
  private readonly primaryContext: PrimaryContext;
  private readonly routes = new Map<string, Route>();
  /** Outside Cluster, where every call goes until the primary changes. */
  private onlyRoute: Route | undefined;
  private readonly pending = new PendingCalls();
  private readonly retries: Retries;
  private closed = false;

  constructor(
    private readonly settings: TransportSettings,
    warner: Warner,
  ) {
    this.dialer = new Dialer(settings.stallTimeout);
    const { topology, keyPrefix, db, plainAddress } = resolveTarget(settings, this.dialer, warner);
    this.topology = topology;
    this.deploymentId = topology.identity;
    this.serverId = `${db}\0${topology.identity}`;
    this.clustered = topology.clustered;
    this.keyPrefix = keyPrefix + settings.keyPrefix;
    this.pipelineSettings = {
      batching: new Batching(this.clustered, this.keyPrefix),
      publishing: this.clustered ? 'sharded' : 'classic',
      keyPrefix: this.keyPrefix,
      resendWindow: settings.resendWindow,
      survey: plainAddress && new Survey(plainAddress, this.keyPrefix, this.dialer, warner),
    };
    const restarts = new Restarts(topology, this.keyPrefix);
    this.primaryContext = {
      replicaAck: settings.replicaAck,
      topology,
      restarts,
      dialer: this.dialer,
      warner,
    };
    this.retries = new Retries(topology, this.dialer, (call) => this.dispatch(call));
    topology.onChange = () => this.followPrimaries();
  }

  /** The first key decides the primary. `timeout` is how long the call rides out an outage. */
  run<Reply = number>(
    operation: Operation,
    objectName: string,
    keys: readonly string[],
    args: readonly string[],
    timeout: number = this.settings.outageTimeout,
  ): Call<Reply> {
    const call = new Call<Reply>(this.pending, operation, objectName, keys, args);
    this.pending.add(call, timeout);
    if (this.closed) nextTick(() => call.reject(new ClientClosedError(objectName)));
    else this.dispatch(call);
    return call;
  }

  /** Whether a call is under way that has met no fault. */
  get progressing(): boolean {
    return this.pending.toArray().some((call) => !call.fault);
  }

  primaryOf(key: string): string | undefined {
    return this.topology.primaryOf(this.clustered ? slotOf(key) : 0);
  }

  /** The same for two clients of one server, whatever address each uses. Known once connected. */
  runIdOf(key: string): string | undefined {
    return this.routes.get(this.primaryOf(key) ?? '')?.primary.runId;
  }

  /**
   * How often this client has found the key's primary restarted, with or without its data, or replaced by a
   * server that was not its replica. It rises before the first reply from the new server.
   */
  restarts(key: string): number {
    return this.primaryContext.restarts.countOf(this.clustered ? slotOf(key) : 0);
  }

  /** A hash tag that leads to each primary now known. */
  primaryTags(): string[] {
    return [...this.topology.primaries().values()].map(tagOfSlot);
  }

  /** A connection for the caller's own use. It ends when the address stops leading to this primary. */
  dial(address: string): Connection {
    return this.routeTo(address).primary.dial();
  }

  discover(): void {
    this.retries.discover();
  }

  close(): void {
    this.closed = true;
    this.retries.stop();
    for (const call of this.pending.toArray()) call.reject(new ClientClosedError(call.objectName));
    this.pending.stop();
    this.dialer.close();
  }

  private dispatch(call: Call): void {
    const route = this.onlyRoute ?? this.routeOf(call);
    if (!route) return this.retries.afterDiscovery(call);
    const { primary, queue, urgentQueue } = route;
    (call.operation.urgent && primary.replication.acksNeeded > 0 ? urgentQueue : queue).push(call);
  }

  private routeOf(call: Call): Route | undefined {
    if (this.clustered && call.slot < 0) call.slot = slotOf(call.keys[0]!);
    const address = this.topology.primaryOf(call.slot);
    const route = address === undefined ? undefined : this.routeTo(address);
    if (!this.clustered) this.onlyRoute = route;
    return route;
  }

  private routeTo(address: string): Route {
    let route = this.routes.get(address);
    if (!route) {
      const primary = new Primary(address, this.primaryContext);
      const onFailure = (call: Call, fault: Error): void => this.recover(call, fault, address);
      const onDisconnect = (): void => void (this.closed || nextTick(this.onInterruption));
      const newQueue = (): CallQueue =>
        new CallQueue(primary, this.pipelineSettings, onFailure, onDisconnect);
      this.routes.set(address, (route = { primary, queue: newQueue(), urgentQueue: newQueue() }));
    }
    return route;
  }

  /** Decides what becomes of a call that failed at `address`. */
  private recover(call: Call, fault: Error, address: string): void {
    if (call.done) return;
    const [code, , destination] = fault.message.split(' ');
    const wasAsking = call.asking;
    call.asking = false;
    if (fault.message.includes('WRONGTYPE')) return call.reject(new KeyConflictError(call.objectName));
    if (code === 'NOSCRIPT' || code === 'UNFINISHED') return this.dispatch(call);
    // One forbidden key fails the whole batch, so each call goes alone to find out whose it was.
    if (code === 'NOPERM' && !call.unbatched) return this.dispatchUnbatched(call);
    if (call.slot < 0 && /CROSSSLOT|same slot/.test(fault.message)) {
      this.pipelineSettings.batching.bySlot = true;
      return this.dispatch(call);
    }
    if (code === 'MOVED' || code === 'ASK') {
      if (!this.clustered) return this.recover(call, new LastingFault(NOT_A_CLUSTER), address);
      if (code === 'MOVED' || wasAsking) return this.retries.afterDelay(call);
      // Redis 6.2 says ASK when any key of a batch is missing, though this call's may still be here.
      if (!call.unbatched) return this.dispatchUnbatched(call);
      call.asking = true;
      // A node that does not know its own host leaves it out.
      const host = destination!.startsWith(':') ? address.slice(0, address.lastIndexOf(':')) : '';
      return this.routeTo(host + destination!).queue.push(call);
    }
    if (!isPassing(fault) && !(call.operation.givesBack && refusesWrites(fault))) {
      return call.reject(new RedisUnavailableError(call.objectName, fault));
    }
    if (fault instanceof Pause) call.extraTime = Math.max(call.extraTime, fault.duration);
    call.fault = fault;
    call.unbatched ||= code === 'TRYAGAIN';
    this.retries.afterDelay(call);
  }

  private dispatchUnbatched(call: Call): void {
    call.unbatched = true;
    this.dispatch(call);
  }

  private followPrimaries(): void {
    this.onlyRoute = undefined;
    const primaries = this.topology.primaries();
    for (const [address, { primary }] of this.routes) if (!primaries.has(address)) primary.disconnect();
    this.retries.resendAll();
    this.onPrimaryChange();
  }
}
