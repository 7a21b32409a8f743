import { randomId } from '../util/ids.js';
import { type Linked, List } from '../util/list.js';
import { noop } from '../util/noop.js';
import { now } from '../util/time.js';
import { writeKeys, writeRuns } from './batch.js';
import type { Call } from './call.js';
import type { Connection } from './connection.js';
import { isReplyError, withoutCommand } from './faults.js';
import type { Primary } from './primary.js';
import type { Program, Script } from './scripts/script.js';
import { slotOf, tagOfSlot } from './slots.js';

export const BATCH_SIZE = 64;

/** Where calls come from, and where those go back to that did not succeed. */
export interface Dispatcher {
  /** Whether a script may touch only one slot. */
  readonly slotBound: boolean;
  readonly publishing: 'classic' | 'sharded';
  readonly keyPrefix: string;
  /** Fails a call that was first sent so long ago that its receipt may be gone, and tells whether it did. */
  rejectIfStale(call: Call, time: number): boolean;
  failed(call: Call, fault: Error, address: string): void;
}

/** Calls of one script, and if need be of one slot, that travel as one command. */
interface Batch extends Linked<Batch> {
  readonly calls: Call[];
  readonly voidKey: string;
  acknowledged: Promise<Error | undefined> | undefined;
}

function canJoin(call: Call, { calls }: Batch): boolean {
  const first = calls[0]!;
  return (
    calls.length < BATCH_SIZE &&
    !call.alone &&
    !first.alone &&
    call.operation.script === first.operation.script
  );
}

/** Runs calls as batched scripts on one connection, and has their writes acknowledged there. */
export class Session {
  private readonly voidKey = `latchwork_void:${randomId()}`;
  private readonly unanswered = new List<Batch>();
  private readonly loaded = new Set<Program>();
  private waiting: Promise<Error | undefined> | undefined;
  private nextWait: Promise<Error | undefined> | undefined;

  constructor(
    readonly connection: Connection,
    private readonly primary: Primary,
    private readonly dispatcher: Dispatcher,
  ) {}

  get busy(): boolean {
    return this.unanswered.first !== undefined;
  }

  /** The keys which, once set, make Redis ignore whatever this connection still has on the wire. */
  voidKeys(): string[] {
    return this.unanswered.toArray().map((batch) => batch.voidKey);
  }

  send(calls: Call[]): void {
    const time = now();
    this.connection.together(() => {
      this.primary.checkIfDue(this.connection, time);
      const batches = this.group(calls, time);
      for (const batch of batches) this.write(batch, time);
      if (this.primary.acksNeeded > 0 && calls.some((call) => call.operation.durable)) {
        const acknowledged = this.acknowledge();
        for (const batch of batches) batch.acknowledged = acknowledged;
      }
    });
  }

  private group(calls: Call[], time: number): Batch[] {
    const batches: Batch[] = [];
    const open = new Map<Script | number, Batch>();
    const { slotBound, keyPrefix } = this.dispatcher;
    for (const call of calls) {
      if (call.done || (call.sentAt > 0 && this.dispatcher.rejectIfStale(call, time))) continue;
      const { script, durable } = call.operation;
      if (durable && this.primary.doubt) {
        this.dispatcher.failed(call, this.primary.doubt, this.primary.address);
        continue;
      }
      if (slotBound && call.slot < 0) call.slot = slotOf(call.keys[0]!);
      const kind = slotBound ? call.slot : script;
      let batch = open.get(kind);
      if (!batch || !canJoin(call, batch)) {
        // With the prefix in it, it matches the same ACL patterns as the other side keys.
        batch = {
          calls: [],
          voidKey: this.voidKey + (slotBound ? tagOfSlot(call.slot) : '') + keyPrefix,
          acknowledged: undefined,
          previous: undefined,
          next: undefined,
        };
        open.set(kind, batch);
        batches.push(batch);
      }
      batch.calls.push(call);
    }
    return batches;
  }

  private write(batch: Batch, time: number): void {
    const { asking, operation, args } = batch.calls[0]!;
    const single = batch.calls.length === 1;
    const { program } = single ? operation : operation.script;
    const loaded = this.loaded.has(program);
    if (!loaded) this.loaded.add(program);
    this.unanswered.push(batch);
    if (asking) this.connection.send('asking', []).catch(noop);
    const command = loaded ? ['evalsha', program.sha] : ['eval', program.source];
    writeKeys(command, batch.calls, this.dispatcher.slotBound);
    command.push(batch.voidKey, this.dispatcher.publishing);
    if (single) command.push(...args);
    else writeRuns(command, batch.calls);
    for (const call of batch.calls) {
      call.sentAt = time;
      call.firstSentAt ||= time;
    }
    this.connection.sendLong<unknown[]>(command).then(
      (replies) => this.deliver(batch, replies),
      (error: Error) => this.fail(batch, error),
    );
  }

  private deliver(batch: Batch, replies: unknown[]): void {
    this.unanswered.remove(batch);
    const provisional = this.primary.acksNeeded > 0 || this.primary.doubt !== undefined;
    const held: number[] = [];
    batch.calls.forEach((call, at) => {
      const reply = replies[at];
      if (reply instanceof Error) this.refuse(call, reply);
      else if (
        provisional &&
        call.operation.durable &&
        !((reply as number) <= 0 && typeof reply === 'number')
      )
        held.push(at);
      else call.resolve(reply);
    });
    if (held.length === 0) return;
    const { doubt } = this.primary;
    void (batch.acknowledged ?? (doubt ? Promise.resolve(doubt) : this.acknowledge())).then((fault) => {
      for (const at of held) {
        if (fault) this.refuse(batch.calls[at]!, fault);
        else batch.calls[at]!.resolve(replies[at]);
      }
    });
  }

  private fail(batch: Batch, error: Error): void {
    // Without a reply the batch may still run. Ending first lets the lane void it.
    if (!isReplyError(error)) this.connection.end(withoutCommand(error));
    this.unanswered.remove(batch);
    if (error.message.startsWith('NOSCRIPT')) this.loaded.clear();
    const fault = isReplyError(error) ? withoutCommand(error) : this.connection.fault!;
    for (const call of batch.calls) this.refuse(call, fault);
  }

  private refuse(call: Call, fault: Error): void {
    if (fault.message.includes('READONLY')) this.connection.end(fault);
    this.dispatcher.failed(call, fault, this.primary.address);
  }

  /** WAIT blocks the connection, so one runs at a time and the next covers all that was sent meanwhile. */
  private acknowledge(): Promise<Error | undefined> {
    if (this.waiting) {
      return (this.nextWait ??= this.waiting.then(() => {
        this.nextWait = undefined;
        return this.primary.doubt ?? this.acknowledge();
      }));
    }
    return (this.waiting = this.primary.awaitReplicas(this.connection).then((fault) => {
      this.waiting = undefined;
      return fault;
    }));
  }
}
