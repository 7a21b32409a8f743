import { inBackground } from '../util/context.js';
import { nextTick, now, setImmediate } from '../util/time.js';
import { BATCH_SIZE } from './batching.js';
import type { Call } from './call.js';
import type { Connection } from './connection/connection.js';
import { ignoreLasting, withoutCommand } from './faults.js';
import { type OnFailure, Pipeline, type PipelineSettings } from './pipeline.js';
import type { Primary } from './topology/primary.js';

/** Longer than a packet outlives its closed socket. */
const VOID_TTL = '120000';
const REDIAL_PAUSE = 50;

/** Collects the calls of one tick for one primary, and sends them in order. It connects whenever it has some. */
export class CallQueue {
  private calls: Call[] = [];
  private connecting = false;
  private pipeline: Pipeline | undefined;
  private scheduled = false;
  private readonly voidKeys = new Set<string>();
  private lastFailure: { fault: Error; triedAt: number; at: number } | undefined;

  constructor(
    private readonly primary: Primary,
    private readonly settings: PipelineSettings,
    private readonly onFailure: OnFailure,
    private readonly onDisconnect: () => void,
  ) {}

  push(call: Call): void {
    this.calls.push(call);
    // A full batch leaves at once, so that Redis works on it while we fill the next.
    if (this.pipeline && this.calls.length >= BATCH_SIZE) return this.flushNow();
    if (this.scheduled) return;
    this.scheduled = true;
    // While Redis is busy with our last batch, it pays to collect for a whole round of the event loop.
    if (this.pipeline?.busy) setImmediate(this.onSchedule);
    else nextTick(this.onSchedule);
  }

  private readonly flushNow = inBackground(() => this.flush());

  private readonly onSchedule = (): void => {
    this.scheduled = false;
    this.flush();
  };

  private flush(): void {
    if (this.calls.length === 0) return;
    const { pipeline, lastFailure } = this;
    if (pipeline) pipeline.send(this.drain());
    else if (lastFailure && now() - lastFailure.at < REDIAL_PAUSE) this.fail(lastFailure.fault);
    else if (!this.connecting) void this.connect();
  }

  private drain(): Call[] {
    const { calls } = this;
    this.calls = [];
    return calls;
  }

  private fail(fault: Error): void {
    for (const call of this.drain()) this.onFailure(call, fault);
  }

  private async connect(): Promise<void> {
    const triedAt = now();
    let connection: Connection | undefined;
    this.connecting = true;
    try {
      connection = this.primary.dial();
      await connection.ready;
      await this.primary.handshake(connection, this.lastFailure?.triedAt ?? 0);
      await this.voidEarlierConnections(connection);
      if (connection.fault) throw connection.fault;
    } catch (error) {
      connection?.end(withoutCommand(error as Error));
      this.connecting = false;
      this.lastFailure = { fault: connection?.fault ?? (error as Error), triedAt, at: now() };
      return this.fail(this.lastFailure.fault);
    }
    this.connecting = false;
    const pipeline = (this.pipeline = new Pipeline(connection, this.primary, this.settings, this.onFailure));
    connection.onEnd = () => {
      for (const key of pipeline.voidKeys()) this.voidKeys.add(key);
      this.pipeline = undefined;
      this.onDisconnect();
    };
    this.flush();
  }

  /** Without this, a grant that was stuck in the network could land after it had been given back. */
  private async voidEarlierConnections(connection: Connection): Promise<void> {
    // What refuses this for good (a slot that has moved, full memory) refuses the stuck batch too.
    const setting = [...this.voidKeys].map((key) => connection.send('set', [key, '1', 'px', VOID_TTL]));
    await Promise.all(setting.map((reply) => reply.catch(ignoreLasting)));
    this.voidKeys.clear();
  }
}
