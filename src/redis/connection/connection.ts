import { Redis, type RedisOptions } from 'ioredis';
import { noop } from '../../util/noop.js';
import { clearInterval, clearTimeout, now, setInterval, setTimeout, withRealTicks } from '../../util/time.js';
import { withoutCommand } from '../faults.js';
import { type Login, LoginFault, type LoginFields } from './login.js';
import { longCommand } from '../scripts/encoder.js';

const STALL_CHECK_INTERVAL = 250;
const CREDENTIALS_TIMEOUT = 10_000;

export interface ConnectionOptions extends RedisOptions {
  /** It replaces `username` and `password`. */
  login?: Login;
}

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
  // twemproxy hangs up on CLIENT SETINFO.
  disableClientInfo: true,
  protocol: 2,
  replyMapping: 'legacy',
  maintNotifications: 'disabled',
  himportFieldsets: undefined,
} as const;

/** The error that a proxy should give. Some would hang up instead, so the command is not sent. */
function refusal(command: string): Error {
  const message = `${command.toUpperCase()} is not supported behind a proxy that spreads keys over servers`;
  return Object.assign(new Error(message), { name: 'ReplyError' });
}

/** One socket, unreferenced. It never reconnects or resends: any fault ends it, and fails what it carried. */
export class Connection {
  /** Why it ended. */
  fault: Error | undefined;
  /** Called as it ends, before any of its commands is rejected. */
  onEnd: () => void = noop;
  readonly ended: Promise<void>;
  readonly openedAt = now();
  readonly ready: Promise<void>;
  private readonly redis: Redis;
  private resolveEnded: () => void = noop;
  private abortOpening: ((fault: Error) => void) | undefined;
  private onFirstReply: (() => unknown) | undefined;
  private stallTimer: NodeJS.Timeout | undefined;
  private bytesSeen = 0;
  private silence = 0;

  constructor(
    { login, ...options }: ConnectionOptions,
    private readonly policy: { readonly stallTimeout: number; readonly onlyScripts: boolean },
  ) {
    this.redis = new Redis({ ...options, ...SINGLE_LIFE });
    this.redis.on('error', (error: Error) =>
      this.end(login?.judge(withoutCommand(error)) ?? withoutCommand(error)),
    );
    this.redis.on('end', () => this.end(new Error('the connection was closed')));
    // Node does not count ioredis's prepended listener, and with none it defers each read to a tick, which may be fake.
    this.redis.on('connect', () => this.redis.stream.unref().on('data', noop));
    this.ended = new Promise((resolve) => (this.resolveEnded = resolve));
    this.ready = new Promise((resolve, reject) => {
      this.abortOpening = reject;
      this.open(login).then(
        () => {
          if (this.fault) return;
          this.abortOpening = undefined;
          resolve();
        },
        (fault: Error) => this.end(fault),
      );
    });
    this.ready.catch(noop);
  }

  send<Reply = unknown>(command: string, args: string[]): Promise<Reply> {
    if (this.policy.onlyScripts && command !== 'eval' && command !== 'ping')
      return Promise.reject(refusal(command));
    this.watchForStall();
    const reply = this.redis.call(command, args) as Promise<Reply>;
    if (this.onFirstReply) reply.then(this.onFirstReply, this.onFirstReply);
    this.onFirstReply = undefined;
    return reply;
  }

  /** `send` for a command with hundreds of arguments. */
  sendLong<Reply>(words: readonly string[]): Promise<Reply> {
    this.watchForStall();
    return this.redis.sendCommand(longCommand(words)) as Promise<Reply>;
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
    clearInterval(this.stallTimer);
    if (this.redis.status !== 'end') this.redis.disconnect();
    (this.redis.stream as Redis['stream'] | undefined)?.destroy();
    this.abortOpening?.(fault);
    this.onEnd();
    this.resolveEnded();
  }

  private async open(login: Login | undefined): Promise<void> {
    const fields = login && (await this.fetch(login));
    if (this.fault) return;
    Object.assign(this.redis.options, fields);
    this.watchForStall();
    // A failure also comes as an event, with a better reason.
    await withRealTicks(() => Promise.race([this.redis.connect().catch(() => this.ended), this.ended]));
    // ioredis 5.3 calls itself ready before AUTH has been answered, so only a later reply shows that it worked.
    this.onFirstReply = fields && (() => this.fault ?? login.accepted(fields));
  }

  private fetch(login: Login): Promise<LoginFields> {
    const giveUp = (): void => this.end(new LoginFault(`no credentials came in ${CREDENTIALS_TIMEOUT} ms`));
    const timer = setTimeout(giveUp, CREDENTIALS_TIMEOUT).unref();
    return login.read().finally(() => clearTimeout(timer));
  }

  private watchForStall(): void {
    if (!this.fault)
      this.stallTimer ??= setInterval(() => this.checkProgress(), STALL_CHECK_INTERVAL).unref();
  }

  // Counts checks, not time: after the event loop was blocked, the answer may be waiting unread.
  private checkProgress(): void {
    const stream = this.redis.stream as Redis['stream'] | undefined;
    // A TLS handshake that hangs never comes to 'connect'.
    stream?.unref();
    const bytes = stream?.bytesRead ?? 0;
    this.silence = bytes === this.bytesSeen ? this.silence + STALL_CHECK_INTERVAL : 0;
    this.bytesSeen = bytes;
    if (!this.abortOpening && this.redis.commandQueue.length === 0) {
      clearInterval(this.stallTimer);
      this.stallTimer = undefined;
      this.silence = 0;
    } else if (this.silence >= this.policy.stallTimeout) {
      this.end(new Error(`no answer for ${this.policy.stallTimeout} ms`));
    }
  }
}
