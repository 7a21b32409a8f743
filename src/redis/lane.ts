import { nextTick } from 'node:process';
import { now, setImmediate } from '../util/time.js';
import type { Call } from './call.js';
import type { Connection } from './connection.js';
import { isPassing, withoutCommand } from './faults.js';
import type { Primary } from './primary.js';
import { BATCH_SIZE, type Dispatcher, Session } from './session.js';

/** Longer than a packet outlives its closed socket. */
const VOID_TTL = '120000';
const REDIAL_PAUSE = 50;

export interface LaneOwner extends Dispatcher {
  dial(address: string): Connection;
  /** A connection that had been in use has ended. */
  interrupted(): void;
}

/** An ordered path to one primary. It gathers the calls of a tick, and connects whenever it has some. */
export class Lane {
  private queue: Call[] = [];
  private connection: Connection | undefined;
  private session: Session | undefined;
  private scheduled = false;
  private readonly voidKeys = new Set<string>();
  private lastFailure: { fault: Error; at: number } | undefined;

  constructor(
    private readonly primary: Primary,
    private readonly owner: LaneOwner,
  ) {}

  push(call: Call): void {
    this.queue.push(call);
    // A full batch leaves at once, so that Redis works on it while we fill the next.
    if (this.session && this.queue.length >= BATCH_SIZE) return this.flush();
    if (this.scheduled) return;
    this.scheduled = true;
    // While Redis is busy with our last batch, it pays to gather a whole turn of the event loop.
    if (this.session?.busy) setImmediate(this.onSchedule);
    else nextTick(this.onSchedule);
  }

  disconnect(reason: Error): void {
    this.connection?.end(reason);
  }

  private readonly onSchedule = (): void => {
    this.scheduled = false;
    this.flush();
  };

  private flush(): void {
    if (this.queue.length === 0) return;
    if (this.session) this.session.send(this.drain());
    else if (this.lastFailure && now() - this.lastFailure.at < REDIAL_PAUSE)
      this.fail(this.lastFailure.fault);
    else if (!this.connection) void this.connect();
  }

  private drain(): Call[] {
    const calls = this.queue;
    this.queue = [];
    return calls;
  }

  private fail(fault: Error): void {
    for (const call of this.drain()) this.owner.failed(call, fault, this.primary.address);
  }

  private async connect(): Promise<void> {
    const connection = (this.connection = this.owner.dial(this.primary.address));
    try {
      await connection.ready;
      await this.primary.greet(connection);
      await this.voidEarlierConnections(connection);
      if (connection.fault) throw connection.fault;
    } catch (error) {
      connection.end(withoutCommand(error as Error));
      this.connection = undefined;
      this.lastFailure = { fault: connection.fault!, at: now() };
      return this.fail(connection.fault!);
    }
    const session = (this.session = new Session(connection, this.primary, this.owner));
    connection.onEnd = () => {
      for (const key of session.voidKeys()) this.voidKeys.add(key);
      this.connection = this.session = undefined;
      this.owner.interrupted();
    };
    this.flush();
  }

  /** Without this, a grant that was stuck in the network could land after it had been given back. */
  private async voidEarlierConnections(connection: Connection): Promise<void> {
    await Promise.all(
      [...this.voidKeys].map((key) =>
        connection.send('set', [key, '1', 'px', VOID_TTL]).catch((error: Error) => {
          // A lasting refusal (slot gone, memory full) also meets the late batch.
          if (isPassing(error)) throw error;
        }),
      ),
    );
    this.voidKeys.clear();
  }
}
