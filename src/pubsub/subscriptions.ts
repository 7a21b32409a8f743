import type { Warner } from '../events.js';
import type { Connection } from '../redis/connection/connection.js';
import { isLoginFailure } from '../redis/connection/login.js';
import { isForbidden } from '../redis/faults.js';
import type { Transport } from '../redis/transport.js';
import { noop } from '../util/noop.js';
import { nextTick, sleep } from '../util/time.js';
import type { Topic } from './topic.js';

const BACKOFF = { minTimeout: 25, maxTimeout: 100 };
const LOGIN_PAUSE = 400;

/** The topics that share one connection to a primary. It reconnects and resubscribes for as long as it has any. */
export class Subscriptions {
  private readonly topics = new Map<string, Topic>();
  /** Set once it is ready, until it ends. */
  private connection: Connection | undefined;
  private running = false;
  /** The commands of this tick, which leave together. */
  private outbox: (() => void)[] = [];

  constructor(
    readonly address: string,
    private readonly sharded: boolean,
    private readonly transport: Pick<Transport, 'dial' | 'dialer' | 'discover'>,
    private readonly warner: Warner,
    private readonly onRefusal: (topic: Topic) => void,
  ) {}

  get connected(): boolean {
    return this.connection !== undefined;
  }

  add(topic: Topic): void {
    this.topics.set(topic.channel, topic);
    if (this.running) return this.subscribe(topic);
    this.running = true;
    const shouldRetry = (): boolean => (this.running = this.topics.size > 0);
    void this.transport.dialer.retry(() => this.serve(), { ...BACKOFF, shouldRetry });
  }

  remove({ channel }: Topic): void {
    this.topics.delete(channel);
    this.post((connection) =>
      connection.send(this.sharded ? 'sunsubscribe' : 'unsubscribe', [channel]).catch(noop),
    );
  }

  /** A connection that only listens would never notice a half-open socket. An unanswered PING ends it. */
  ping(): void {
    if (this.topics.size > 0) this.connection?.send('ping', []).catch(noop);
  }

  /** Lasts as long as one connection, and rejects with the fault that ended it. */
  private async serve(): Promise<never> {
    const connection = this.transport.dial(this.address);
    connection.onMessage((channel, message) => this.topics.get(channel)?.deliver(message));
    await connection.ready.catch(noop);
    if (!connection.fault) {
      this.connection = connection;
      for (const topic of this.topics.values()) this.subscribe(topic);
      await connection.ended;
      this.connection = undefined;
      // Waiters try again now, which is also how they learn of an outage.
      for (const topic of this.topics.values()) topic.deliver();
    }
    if (isLoginFailure(connection.fault!)) await this.pollOnce(connection.fault!);
    if (this.topics.size > 0) this.transport.discover();
    throw connection.fault!;
  }

  /** The command connection logged in earlier and still works, so nothing else would show this fault. */
  private async pollOnce(fault: Error): Promise<void> {
    this.warner.warnOnce({
      code: 'PUBSUB_LOGIN_FAILED',
      message:
        `The connection for subscriptions cannot log in (${fault.message}), so waiters poll and wake late, and ` +
        'calls will fail after the next reconnection. If the password changes, pass credentials to createClient.',
    });
    await sleep(LOGIN_PAUSE, { ref: false });
    for (const topic of this.topics.values()) topic.deliver();
  }

  private subscribe(topic: Topic): void {
    this.post((connection) =>
      connection.send(this.sharded ? 'ssubscribe' : 'subscribe', [topic.channel]).then(
        () => topic.deliver(),
        (error: Error) => {
          if (!isForbidden(error)) return connection.end(error);
          if (this.topics.get(topic.channel) !== topic) return;
          this.topics.delete(topic.channel);
          this.onRefusal(topic);
        },
      ),
    );
  }

  /** Without a connection there is nothing to change: the next one subscribes to the topics of that time. */
  private post(command: (connection: Connection) => unknown): void {
    const { connection } = this;
    if (!connection || this.outbox.push(() => command(connection)) > 1) return;
    nextTick(() => {
      const commands = this.outbox;
      this.outbox = [];
      connection.together(() => commands.forEach((send) => send()));
    });
  }
}
