// One address in front of real Redis servers, which routes and answers commands as a service's documentation says.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { type AddressInfo, type Socket, connect, createServer } from 'node:net';
import type { Resources } from '../support/index.js';

const HOST = '127.0.0.1';

export interface Shards {
  /** Sends a command to a shard, and gives the reply as it was on the wire. */
  send(shard: number, words: string[]): Promise<string>;
  /** Where a key belongs, by a hash of all of it. */
  of(key: string): number;
}

/** `words[0]` is in lower case. Gives a reply as on the wire. */
export type Service = (words: string[], shards: Shards) => string | Promise<string>;

export const bulk = (text: string) => `$${text.length}\r\n${text}\r\n`;
export const array = (words: string[]) => `*${words.length}\r\n${words.map(bulk).join('')}`;
export const error = (message: string) => `-${message}\r\n`;
export const isScript = ([command]: string[]) => command === 'eval' || command === 'evalsha';
export const keysOf = (script: string[]) => script.slice(3, 3 + Number(script[2]));

/** The RESP2 value at `at` and where it ends, or undefined if it is not all there. */
export function decode(text: string, at = 0): [unknown, number] | undefined {
  let end = text.indexOf('\r\n', at) + 2;
  if (end < 2) return undefined;
  const line = text.slice(at + 1, end - 2);
  if (!'$*'.includes(text[at]) || line === '-1') return [line, end];
  if (text[at] === '$')
    return text.length < end + +line + 2 ? undefined : [text.substr(end, +line), end + +line + 2];
  const items = [];
  while (items.length < +line) {
    const item = decode(text, end);
    if (!item) return undefined;
    items.push(item[0]);
    end = item[1];
  }
  return [items, end];
}

function onValue(socket: Socket, listener: (value, wire: string) => void) {
  let unread = '';
  socket.setEncoding('latin1').on('data', (chunk) => {
    unread += chunk;
    for (let found; (found = decode(unread)); unread = unread.slice(found[1]))
      listener(found[0], unread.slice(0, found[1]));
  });
}

function serve(client: Socket, ports: number[], service: Service) {
  let written: Promise<unknown> = Promise.resolve();
  const write = (reply) => (written = written.then(async () => client.write(await reply, 'latin1')));
  const links = ports.map((port) => {
    const socket = connect({ port, host: HOST, noDelay: true });
    const waiting: ((reply: string) => void)[] = [];
    onValue(socket, (value, wire) => (/^s?message$/.test(value[0]) ? write(wire) : waiting.shift()!(wire)));
    for (const [one, other] of [
      [client, socket],
      [socket, client],
    ])
      one.on('error', () => {}).on('close', () => other.destroy());
    return { socket, waiting };
  });
  const shards: Shards = {
    of: (key) => createHash('md5').update(key).digest()[0] % ports.length,
    send(shard, words) {
      links[shard].socket.write(array(words), 'latin1');
      return new Promise((resolve) => links[shard].waiting.push(resolve));
    },
  };
  onValue(client, ([command, ...args]) => write(service([command.toLowerCase(), ...args], shards)));
}

export async function emulate(start: Resources, ports: number[], service: Service) {
  const listener = createServer({ noDelay: true }, (client) => serve(client, ports, service));
  await once(start.own(listener, () => listener.close()).listen(0, HOST), 'listening');
  const { port } = listener.address() as AddressInfo;
  return { port, url: `redis://${HOST}:${port}` };
}
