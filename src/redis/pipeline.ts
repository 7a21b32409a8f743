import { RedisUnavailableError } from '../errors.js';
import { randomId } from '../util/ids.js';
import { type Linked, List } from '../util/containers.js';
import { noop } from '../util/noop.js';
import { nextTick, now } from '../util/time.js';
import type { Batching } from './batching.js';
import type { Call } from './call.js';
import type { Connection } from './connection/connection.js';
import { isReplyError, isUpstreamFailure, withoutCommand } from './faults.js';
import { routingKeyOf } from './routing/routing-key.js';
import type { Routing, Survey } from './routing/survey.js';
import { LoadedPrograms, writeKeys, writeRuns } from './scripts/encoder.js';
import type { Program } from './scripts/script.js';
import { slotOf, tagOfSlot } from './slots.js';
import type { Primary } from './topology/primary.js';
import { type Replication, WAIT_TIMEOUT } from './topology/replication.js';
import type { VoidKeys } from './void-keys.js';

/** While writes are paused, a call that has run unconfirmed is still resent this often, to renew its receipt. */
const REFRESH_INTERVAL = 2000;
/** Time spent behind another call's WAIT, and then in its own, is no outage for a call. */
const WAIT_ALLOWANCE = 2 * WAIT_TIMEOUT;

export interface PipelineSettings {
  readonly batching: Batching;
  readonly publishing: 'classic' | 'sharded';
  readonly keyPrefix: string;
  readonly resendWindow: number;
  readonly survey: Survey | undefined;
}

/** A connection, what it leads to, and the void keys that outlive it. */
interface Link {
  readonly connection: Connection;
  readonly routing: Routing;
  readonly voidKeys: VoidKeys;
}

/** Takes back a call that did not succeed. */
export type OnFailure = (call: Call, fault: Error) => void;

/** Calls that travel as one command. */
interface Batch extends Linked<Batch> {
  readonly calls: Call[];
  readonly voidKey: string;
  acknowledged: Promise<Error | undefined> | undefined;
}

/** Runs calls as batched scripts on one connection, and waits there until the replicas have their writes. */
export class Pipeline {
  private readonly connection: Connection;
  private voidKey = newVoidKey();
  private readonly unanswered = new List<Batch>();
  private readonly loaded = new LoadedPrograms();
  private readonly replication: Replication;
  private currentWait: Promise<Error | undefined> | undefined;
  private nextWait: Promise<Error | undefined> | undefined;

  constructor(
    private readonly link: Link,
    private readonly primary: Primary,
    private readonly settings: PipelineSettings,
    private readonly onFailure: OnFailure,
  ) {
    this.connection = link.connection;
    this.replication = primary.replication;
  }

  get busy(): boolean {
    return this.unanswered.first !== undefined;
  }

  /** Has Redis ignore whatever this connection, which has ended, still has on the wire. */
  voidUnanswered(): void {
    for (const { calls, voidKey } of this.unanswered.toArray())
      this.link.voidKeys.add(calls, voidKey, this.connection.fault!);
  }

  send(queued: Call[]): void {
    const time = now();
    this.connection.together(() => {
      this.primary.checkIfDue(this.connection, time);
      const calls = queued.filter((call) => this.admit(call, time));
      const { batching } = this.settings;
      const groups =
        calls.length === 1 && !batching.bySlot ? [calls] : batching.group(calls, this.link.routing);
      const batches = groups.map((group) => this.write(group, time));
      if (this.replication.acksNeeded > 0 && calls.some((call) => call.operation.durable)) {
        const acknowledged = this.awaitReplicas();
        for (const batch of batches) batch.acknowledged = acknowledged;
      }
    });
  }

  /** Whether the call may be sent now. If not, it has been dealt with. */
  private admit(call: Call, time: number): boolean {
    if (call.done) return false;
    if (call.sentAt > 0 && this.isStale(call, time)) {
      // Later, since its caller must not run in the middle of sending.
      nextTick(() => call.reject(new RedisUnavailableError(call.objectName, call.fault)));
      return false;
    }
    const { durable, grants } = call.operation;
    const refreshing = call.lastRun !== undefined && time - call.sentAt > REFRESH_INTERVAL;
    const pause =
      this.link.voidKeys.holdBack(call, this.connection) ??
      (grants ? this.primary.restartPause(time) : undefined) ??
      (durable && !refreshing ? this.replication.pause : undefined);
    if (pause) this.onFailure(call, pause);
    return !pause;
  }

  /** Whether the call's receipt may have expired on this server, so that it could take effect twice. */
  private isStale({ expiresAt, firstSentAt, lastRun }: Call, time: number): boolean {
    const writtenAt = lastRun && lastRun.runId === this.primary.runId ? lastRun.sentAt : firstSentAt;
    return expiresAt < Infinity && time - writtenAt > this.settings.resendWindow;
  }

  private write(calls: Call[], time: number): Batch {
    const { slot, keys, operation, args } = calls[0]!;
    // A service that hides its shards may allow a script only one slot, and need not have said so yet.
    const tag =
      slot >= 0 ? tagOfSlot(slot) : this.link.routing === 'direct' ? '' : tagOfSlot(slotOf(keys[0]!));
    // With the prefix in it, it matches the same ACL patterns as the other side keys.
    const voidKey = this.voidKey + tag + this.settings.keyPrefix;
    const batch: Batch = { calls, voidKey, acknowledged: undefined, previous: undefined, next: undefined };
    this.unanswered.push(batch);
    for (const call of calls) {
      call.sentAt = time;
      call.firstSentAt ||= time;
      if (this.currentWait) call.extraTime ||= WAIT_ALLOWANCE;
    }
    const sending = operation.plain
      ? this.connection.send(operation.name, [...args]).then((reply) => [reply])
      : this.sendScript(batch, time);
    sending.then(
      (replies) => this.deliver(batch, replies),
      (error: Error) => this.failBatch(batch, error),
    );
    return batch;
  }

  private sendScript({ calls, voidKey }: Batch, time: number): Promise<unknown[]> {
    const { batching, keyPrefix, publishing } = this.settings;
    const { asking, operation, args } = calls[0]!;
    const single = calls.length === 1;
    const { program } = single ? operation : operation.script;
    const hash = this.loaded.hashOf(program);
    const command = hash ? ['evalsha', hash] : ['eval', this.load(program, time)];
    if (asking) this.connection.send('asking', []).catch(noop);
    const routingKey = this.link.routing === 'direct' ? undefined : routingKeyOf(calls[0]!, keyPrefix);
    writeKeys(command, calls, batching.bySlot, routingKey);
    command.push(voidKey, routingKey === undefined ? publishing : 'routed');
    if (single) command.push(...args);
    else writeRuns(command, calls);
    return this.connection.sendLong(command);
  }

  private load(program: Program, time: number): string {
    // Behind a proxy the source is always sent: some servers would lack it, and NOSCRIPT would reorder calls.
    if (this.link.routing === 'proxy') return program.source;
    // It may be missing because the server has restarted.
    this.primary.check(this.connection, time);
    return this.loaded.load(program, this.primary.runId);
  }

  private deliver(batch: Batch, replies: unknown[]): void {
    // The INFO ahead of it may have shown that this is another server.
    if (this.connection.fault) return this.failBatch(batch, this.connection.fault);
    this.unanswered.remove(batch);
    const needsReplicas = this.replication.acksNeeded > 0 || this.replication.pause !== undefined;
    const unconfirmed: number[] = [];
    batch.calls.forEach((call, at) => {
      const reply = replies[at];
      if (reply instanceof Error) this.failCall(call, reply);
      else if (needsReplicas && call.operation.durable && !isRefusal(reply)) unconfirmed.push(at);
      else call.resolve(reply);
    });
    if (unconfirmed.length === 0) return;
    for (const at of unconfirmed) batch.calls[at]!.extraTime ||= WAIT_ALLOWANCE;
    const { pause } = this.replication;
    const { runId } = this.primary;
    void (batch.acknowledged ?? (pause ? Promise.resolve(pause) : this.awaitReplicas())).then((fault) => {
      for (const at of unconfirmed) {
        const call = batch.calls[at]!;
        if (fault && runId) call.lastRun = { runId, sentAt: call.sentAt };
        if (fault) this.failCall(call, fault);
        else call.resolve(replies[at]);
      }
    });
  }

  private failBatch(batch: Batch, error: Error): void {
    // Without a reply the batch may still run. It stays unanswered until the connection has ended, and so is voided.
    if (!isReplyError(error)) this.connection.end(withoutCommand(error));
    this.unanswered.remove(batch);
    if (error.message.startsWith('NOSCRIPT')) this.loaded.forget();
    const fault = isReplyError(error) ? withoutCommand(error) : this.connection.fault!;
    if (isUpstreamFailure(fault)) {
      this.link.voidKeys.add(batch.calls, batch.voidKey, fault);
      this.voidKey = newVoidKey();
    }
    for (const call of batch.calls) this.failCall(call, fault);
  }

  private failCall(call: Call, fault: Error): void {
    if (fault.message.includes('READONLY')) this.connection.end(fault);
    this.onFailure(call, fault);
  }

  /** WAIT blocks the connection, so one runs at a time and the next covers all that was sent meanwhile. */
  private awaitReplicas(): Promise<Error | undefined> {
    if (this.currentWait) {
      return (this.nextWait ??= this.currentWait.then(() => {
        this.nextWait = undefined;
        return this.replication.pause ?? this.awaitReplicas();
      }));
    }
    return (this.currentWait = this.replication.awaitReplicas(this.connection).then((fault) => {
      this.currentWait = undefined;
      return fault;
    }));
  }
}

function newVoidKey(): string {
  return `latchwork_void:${randomId()}`;
}

function isRefusal(reply: unknown): boolean {
  return typeof reply === 'number' && reply <= 0;
}
