import { Redis, type RedisOptions } from 'ioredis';
import { noop } from '../util/noop.js';
import { clearInterval, now, setInterval } from '../util/time.js';
import { withoutCommand } from './faults.js';
import { LongCommand } from './resp.js';

const PULSE = 250;

/** Turns off all that makes ioredis send a command twice, late or never, or change a reply. */
const SINGLE_LIFE = {
  lazyConnect: true,
  retryStrategy: null,
  reconnectOnError: null,
  enableOfflineQueue: false,
  enableReadyCheck: false,
  enableAutoPipelining: false,
  autoResubscribe: false,
  autoResendUnfulfilledCommands: false,
  commandTimeout: undefined,
  socketTimeout: undefined,
  disconnectTimeout: 0,
  keyPrefix: '',
  stringNumbers: false,
  showFriendlyErrorStack: false,
  readOnly: false,
  monitor: false,
  protocol: 2,
  replyMapping: 'legacy',
  maintNotifications: 'disabled',
  himportFieldsets: undefined,
} as const;

/** One socket. It never reconnects or resends: any fault ends it, and fails what it carried. */
export class Connection {
  /** Why it ended. */
  fault: Error | undefined;
  onEnd: (fault: Error) => void = noop;
  readonly openedAt = now();
  readonly ready: Promise<void>;
  private readonly redis: Redis;
  private abortOpening: ((fault: Error) => void) | undefined;
  private pulse: NodeJS.Timeout | undefined;
  private bytesSeen = 0;
  private silence = 0;

  constructor(
    options: RedisOptions,
    private readonly stallTimeout: number,
  ) {
    this.redis = new Redis({ ...options, ...SINGLE_LIFE });
    this.redis.on('error', (error: Error) => this.end(withoutCommand(error)));
    this.redis.on('end', () => this.end(new Error('the connection was closed')));
    this.ready = new Promise((resolve, reject) => {
      this.abortOpening = reject;
      // A failure also comes as an event, with a better reason.
      this.redis.connect().then(() => {
        this.abortOpening = undefined;
        resolve();
      }, noop);
    });
    this.ready.catch(noop);
    this.watch();
  }

  send<Reply = unknown>(command: string, args: string[]): Promise<Reply> {
    this.watch();
    return this.redis.call(command, args) as Promise<Reply>;
  }

  /** `send` for a command with hundreds of arguments. */
  sendLong<Reply>(words: readonly string[]): Promise<Reply> {
    this.watch();
    return this.redis.sendCommand(new LongCommand(words)) as Promise<Reply>;
  }

  /** Everything that `write` sends leaves in one system call. */
  together(write: () => void): void {
    const { stream } = this.redis;
    stream.cork();
    write();
    stream.uncork();
  }

  onMessage(listener: (channel: string, message: string) => void): void {
    this.redis.on('message', listener).on('smessage', listener);
    // The server dropped a sharded subscription, because its slot has moved.
    this.redis.on('moved', () => this.end(new Error('a slot has moved')));
  }

  end(fault: Error = new Error('the connection was closed')): void {
    if (this.fault) return;
    this.fault = fault;
    clearInterval(this.pulse);
    if (this.redis.status !== 'end') this.redis.disconnect();
    (this.redis.stream as Redis['stream'] | undefined)?.destroy();
    this.abortOpening?.(fault);
    this.onEnd(fault);
  }

  private watch(): void {
    if (!this.fault) this.pulse ??= setInterval(() => this.checkProgress(), PULSE).unref();
  }

  // Counts pulses, not time: after the event loop was blocked, the answer may be waiting unread.
  private checkProgress(): void {
    const bytes = (this.redis.stream as Redis['stream'] | undefined)?.bytesRead ?? 0;
    this.silence = bytes === this.bytesSeen ? this.silence + PULSE : 0;
    this.bytesSeen = bytes;
    if (!this.abortOpening && this.redis.commandQueue.length === 0) {
      clearInterval(this.pulse);
      this.pulse = undefined;
      this.silence = 0;
    } else if (this.silence >= this.stallTimeout) {
      this.end(new Error(`no answer for ${this.stallTimeout} ms`));
    }
  }
}

/** Opens a client's connections, and ends them all when it closes. */
export class Dialer {
  private readonly open = new Set<Connection>();
  private closed = false;

  constructor(private readonly stallTimeout: number) {}

  dial(options: RedisOptions): Connection {
    for (const connection of this.open) if (connection.fault) this.open.delete(connection);
    const connection = new Connection(options, this.stallTimeout);
    if (this.closed) connection.end();
    else this.open.add(connection);
    return connection;
  }

  /** Runs `use` on a connection of its own. */
  async visit<T>(options: RedisOptions, use: (connection: Connection) => Promise<T>): Promise<T> {
    const connection = this.dial(options);
    try {
      await connection.ready;
      return await use(connection);
    } finally {
      connection.end();
    }
  }

  close(): void {
    this.closed = true;
    for (const connection of this.open) connection.end();
    this.open.clear();
  }
}
