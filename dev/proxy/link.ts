// One connection through a proxy.
import { type Socket, connect } from 'node:net';

export const HOST = '127.0.0.1';

/** A connection is a `subscriber` from its first SUBSCRIBE on, that request included. */
export type Scope = 'all' | 'subscriber' | 'commands';
/** Milliseconds, or a function that gives them for each chunk. Order is always kept. */
export type Delay = number | (() => number);

/**
 * What a client's socket does when the server's end has gone and the client was not told:
 * - `half-open`: its next request is answered by a reset, as by a host that has rebooted.
 * - `silent`: nothing ever comes back.
 * - `reconnected`: its next request goes to the new server, as through a service's own proxy.
 */
export type OpenSocket = 'half-open' | 'silent' | 'reconnected';

export interface LinkRules {
  targetPort(): number;
  isBlocked(link: Link): boolean;
  onRequest(link: Link, chunk: Buffer): void;
  onReply(link: Link, chunk: Buffer): void;
  onClose(link: Link): void;
}

/** One direction of a connection: an ordered queue of chunks, in which `null` is the end of the stream. */
class Pipe {
  private readonly queue: { chunk: Buffer | null; due: number }[] = [];
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly target: () => Socket,
    private readonly isStalled: () => boolean,
  ) {}

  push(chunk: Buffer | null, delay: Delay = 0): void {
    this.queue.push({ chunk, due: performance.now() + (typeof delay === 'number' ? delay : delay()) });
    this.flush();
  }

  flush(): void {
    clearTimeout(this.timer);
    while (this.queue[0] && !this.isStalled()) {
      const { chunk, due } = this.queue[0];
      const wait = due - performance.now();
      if (wait > 0) {
        this.timer = setTimeout(() => this.flush(), wait).unref();
        return;
      }
      this.queue.shift();
      if (!chunk) this.target().end();
      else if (this.target().writable) this.target().write(chunk);
    }
  }
}

export class Link {
  role: Exclude<Scope, 'all'> = 'commands';
  /** The announced port of the Redis server that made this connection, once it has said so. */
  caller?: number;
  stranded = false;
  holdingRequests = false;
  droppingReplies = false;
  /** Hides the next closing of the server's end from the client. */
  keptOpen?: Exclude<OpenSocket, 'silent'>;
  readonly requests: Pipe;
  readonly replies: Pipe;
  serverClosed!: Promise<unknown>;
  private server: Socket;

  constructor(
    readonly client: Socket,
    private readonly rules: LinkRules,
  ) {
    const isSilent = (): boolean => this.stranded || rules.isBlocked(this);
    this.requests = new Pipe(
      () => this.server,
      () => isSilent() || this.holdingRequests,
    );
    this.replies = new Pipe(() => client, isSilent);
    this.server = this.dial();
    client.on('data', (chunk: Buffer) => this.receive(chunk));
    this.onEnd(client, () => this.requests.push(null));
  }

  isIn(scope: Scope | undefined): boolean {
    return scope === 'all' || scope === this.role;
  }

  flush(): void {
    this.requests.flush();
    this.replies.flush();
  }

  destroy(): void {
    this.client.destroy();
    this.server.destroy();
  }

  private dial(): Socket {
    const server = connect({ port: this.rules.targetPort(), host: HOST, noDelay: true });
    this.serverClosed = new Promise((resolve) => server.once('close', resolve));
    server.on('data', (chunk: Buffer) => this.rules.onReply(this, chunk));
    this.onEnd(server, () => {
      if (!this.keptOpen) this.replies.push(null);
    });
    return server;
  }

  private receive(chunk: Buffer): void {
    if (this.keptOpen && this.server.destroyed) {
      if (this.keptOpen === 'half-open') return void this.client.resetAndDestroy();
      this.keptOpen = undefined;
      this.server = this.dial();
    }
    this.rules.onRequest(this, chunk);
  }

  private onEnd(socket: Socket, passOn: () => void): void {
    socket.on('error', () => {}); // `close` follows.
    socket.on('close', () => {
      passOn();
      if (this.client.destroyed && this.server.destroyed) this.rules.onClose(this);
    });
  }
}
