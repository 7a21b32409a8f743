// A TCP proxy on loopback that injects network faults between a client and a Redis server.
import { once } from 'node:events';
import { type AddressInfo, type Socket, createServer } from 'node:net';
import { type Delay, HOST, Link, type OpenSocket, type Scope } from './proxy/link.js';

export type { Delay, OpenSocket, Scope };

/** Tested against each chunk that a client sends. A string matches as a substring. */
export type Match = string | RegExp | ((request: string) => boolean);

export interface HeldRequest {
  /** Resolves with the request once it has been caught. */
  caught: Promise<string>;
  /** Sends it on. After `disconnect`, resolves once the server has run it. */
  deliver(): Promise<void>;
}

const SUBSCRIBE = /\r\n[ps]?subscribe\r\n/i;

function matches(match: Match, request: string): boolean {
  if (typeof match === 'function') return match(request);
  return typeof match === 'string' ? request.includes(match) : match.test(request);
}

/** A server gives its announced port in the header of a Cluster bus message, and when it asks to replicate. */
function callerOf(chunk: Buffer, request: string): number | undefined {
  if (request.startsWith('RCmb') && chunk.length >= 12) return chunk.readUInt16BE(10);
  return Number(/\r\nlistening-port\r\n\$\d+\r\n(\d+)/.exec(request)?.[1]) || undefined;
}

interface Faults {
  delay?: { requests?: Delay; replies?: Delay; scope: Scope };
  blackHole?: Scope;
  cut?: Scope;
}

export class FaultProxy {
  private readonly links = new Set<Link>();
  private readonly traps = new Set<{ match: Match; spring(link: Link, request: string): void }>();
  private readonly recordings = new Set<string[]>();
  private readonly listener = createServer({ noDelay: true }, (client) => this.accept(client));
  private faults: Faults = {};
  private isSevered: (caller?: number) => boolean = () => false;
  port = 0;

  /** A change of `targetPort` leaves open connections where they are, as a change in DNS does. */
  constructor(public targetPort: number) {}

  get url(): string {
    return `redis://${HOST}:${this.port}`;
  }

  /** How many clients are connected. */
  get connections(): number {
    return [...this.links].filter((link) => !link.client.destroyed).length;
  }

  async listen(port: number): Promise<this> {
    await once(this.listener.listen(port, HOST), 'listening');
    this.port = (this.listener.address() as AddressInfo).port;
    return this;
  }

  delay(delays: { requests?: Delay; replies?: Delay }, scope: Scope = 'all'): void {
    this.faults.delay = { ...delays, scope };
  }

  /** Nothing passes and sockets stay open. As with TCP, what was sent meanwhile arrives after `heal`. */
  blackHole(scope: Scope = 'all'): void {
    this.faults.blackHole = scope;
  }

  /** Present connections go silent for good, half open. New ones work. */
  strand(scope: Scope = 'all'): void {
    for (const link of this.links) if (link.isIn(scope)) link.stranded = true;
  }

  /** Closes present connections, losing what is in flight. New ones work. */
  disconnect(scope: Scope = 'all'): void {
    for (const link of this.links) if (link.isIn(scope)) link.destroy();
  }

  /** Closes present connections and refuses new ones until `heal`. */
  cut(scope: Scope = 'all'): void {
    this.faults.cut = scope;
    this.disconnect(scope);
  }

  /** Present connections stay open for their clients when the server next closes them. */
  keepOpen(socket: OpenSocket): void {
    if (socket === 'silent') return this.strand();
    for (const link of this.links) link.keptOpen = socket;
  }

  /**
   * A black hole for the callers that `isSevered` accepts: a Redis server by its announced port, and anyone
   * else as undefined. It is for partitions, so `heal` leaves it and only `unsever` ends it.
   */
  sever(isSevered: (caller?: number) => boolean): void {
    this.isSevered = isSevered;
  }

  /** What was sent on a connection that its caller has since given up is lost. The rest arrives. */
  unsever(): void {
    for (const link of this.links) if (link.client.destroyed && this.isSevered(link.caller)) link.destroy();
    this.isSevered = () => false;
    for (const link of this.links) link.flush();
  }

  /** Ends `delay`, `blackHole` and `cut`. */
  heal(): void {
    this.faults = {};
    for (const link of this.links) link.flush();
  }

  /**
   * The server runs the next matching request, but the client sees its connection close in place of the
   * reply, and so sends it again. Resolves with the request once the server has run it.
   */
  dropReply(match: Match): Promise<string> {
    return new Promise((resolve) => {
      const spring = (link: Link, request: string): void => {
        link.droppingReplies = true;
        // Redis runs what it has read before it notices the end of the stream.
        queueMicrotask(() => link.requests.push(null));
        resolve(link.serverClosed.then(() => request));
      };
      this.traps.add({ match, spring });
    });
  }

  /**
   * Keeps the next matching request, and all behind it on its connection, until `deliver`. With `disconnect`
   * the client's side closes at once, so the request lands after whatever its next connection sends.
   */
  holdRequest(match: Match, { disconnect = false } = {}): HeldRequest {
    let held: Link;
    const caught = new Promise<string>((resolve) => {
      const spring = (link: Link, request: string): void => {
        held = link;
        link.holdingRequests = true;
        if (disconnect) link.client.destroy();
        resolve(request);
      };
      this.traps.add({ match, spring });
    });
    const deliver = async (): Promise<void> => {
      await caught;
      held.holdingRequests = false;
      held.flush();
      if (disconnect) await held.serverClosed;
    };
    return { caught, deliver };
  }

  /** A live list of the chunks that clients send from now on. */
  record(): string[] {
    const requests: string[] = [];
    this.recordings.add(requests);
    return requests;
  }

  async stop(): Promise<void> {
    this.cut();
    await new Promise((resolve) => this.listener.close(resolve));
  }

  private accept(client: Socket): void {
    if (this.faults.cut === 'all') return void client.destroy();
    const link = new Link(client, {
      targetPort: () => this.targetPort,
      isBlocked: (link) => link.isIn(this.faults.blackHole) || this.isSevered(link.caller),
      onRequest: (link, chunk) => this.forwardRequest(link, chunk),
      onReply: (link, chunk) => {
        if (!link.droppingReplies) link.replies.push(chunk, this.delayOf(link, 'replies'));
      },
      onClose: (link) => this.links.delete(link),
    });
    this.links.add(link);
  }

  private forwardRequest(link: Link, chunk: Buffer): void {
    const request = chunk.toString();
    link.caller ??= callerOf(chunk, request);
    if (SUBSCRIBE.test(request)) link.role = 'subscriber';
    if (link.isIn(this.faults.cut)) return link.destroy();
    for (const recording of this.recordings) recording.push(request);
    for (const trap of this.traps) {
      if (!matches(trap.match, request)) continue;
      this.traps.delete(trap);
      trap.spring(link, request);
      break;
    }
    link.requests.push(chunk, this.delayOf(link, 'requests'));
  }

  private delayOf(link: Link, direction: 'requests' | 'replies'): Delay | undefined {
    const { delay } = this.faults;
    return link.isIn(delay?.scope) ? delay?.[direction] : 0;
  }
}

export function startProxy(targetPort: number, { port = 0 } = {}): Promise<FaultProxy> {
  return new FaultProxy(targetPort).listen(port);
}
