import { inBackground } from '../util/context.js';
import { nextTick, now, setImmediate } from '../util/time.js';
import { BATCH_SIZE } from './batching.js';
import type { Call } from './call.js';
import type { Connection } from './connection/connection.js';
import { withoutCommand } from './faults.js';
import { type OnFailure, Pipeline, type PipelineSettings } from './pipeline.js';
import type { Routing } from './routing/survey.js';
import type { Primary } from './topology/primary.js';
import { VoidKeys } from './void-keys.js';

const REDIAL_PAUSE = 50;

/** Collects the calls of one tick for one primary, and sends them in order. It connects whenever it has some. */
export class CallQueue {
  private calls: Call[] = [];
  private connecting = false;
  private pipeline: Pipeline | undefined;
  private scheduled = false;
  private readonly voidKeys: VoidKeys;
  private lastFailure: { fault: Error; triedAt: number; at: number } | undefined;

  constructor(
    private readonly primary: Primary,
    private readonly settings: PipelineSettings,
    private readonly onFailure: OnFailure,
    private readonly onDisconnect: () => void,
  ) {
    this.voidKeys = new VoidKeys(settings.keyPrefix);
  }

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
    let routing: Routing = 'direct';
    this.connecting = true;
    try {
      const { survey } = this.settings;
      const dial = (): Connection => this.primary.dial();
      const greet = (dialled: Connection): Promise<void> =>
        dialled.ready.then(() => this.primary.handshake(dialled, this.lastFailure?.triedAt ?? 0));
      if (survey) [connection, routing] = await survey.open(dial, greet);
      else await greet((connection = dial()));
      if (routing === 'direct') await this.voidKeys.setAll(connection);
      if (connection.fault) throw connection.fault;
    } catch (error) {
      connection?.end(withoutCommand(error as Error));
      this.connecting = false;
      this.lastFailure = { fault: connection?.fault ?? (error as Error), triedAt, at: now() };
      return this.fail(this.lastFailure.fault);
    }
    this.connecting = false;
    const link = { connection, routing, voidKeys: this.voidKeys };
    const pipeline = (this.pipeline = new Pipeline(link, this.primary, this.settings, this.onFailure));
    connection.onEnd = () => {
      pipeline.voidUnanswered();
      this.pipeline = undefined;
      this.onDisconnect();
    };
    this.flush();
  }
}
