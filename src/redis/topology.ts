import type { NatMap, RedisOptions } from 'ioredis';
import type { Connection } from './connection.js';

/** A primary that has no replica online. */
export interface LonePrimary {
  readonly address: string;
  readonly connection: Connection;
  /** For how long this client has seen it so, in milliseconds. */
  readonly aloneFor: number;
  /** Whether this client ever saw it with one. */
  readonly hadReplicas: boolean;
}

/** Knows which server is the primary for a key. */
export interface Topology {
  /** Equal for two clients that were given the same servers. */
  readonly identity: string;
  readonly clustered: boolean;
  /** Called when a primary has changed. */
  onChange: () => void;
  /** Undefined until `refresh` has found one. */
  primaryOf(slot: number): string | undefined;
  /** One slot of each primary. */
  primaries(): Map<string, number>;
  optionsFor(address: string): RedisOptions;
  refresh(): Promise<void>;
  /** Whether it is ruled out that this primary was cut off and replaced. */
  vouchesFor(primary: LonePrimary): Promise<boolean>;
  /** For how long that answer holds, from when it was asked for. */
  readonly vouchLasts: number;
  /** Called about once a second while there is traffic. */
  probe?(): void;
}

export function addressOf({ host = 'localhost', port = 6379, path }: RedisOptions): string {
  return path || `${host}:${port}`;
}

export function identityOf(servers: RedisOptions[]): string {
  return servers
    .map((server) => addressOf(server).replace(/^(localhost|::1):/i, '127.0.0.1:'))
    .sort()
    .join();
}

/** Where to connect for an address that a server announced. */
export function endpointOf(address: string, natMap: NatMap | undefined): { host: string; port: number } {
  const mapped = typeof natMap === 'function' ? natMap(address) : natMap?.[address];
  const colon = address.lastIndexOf(':');
  return mapped ?? { host: address.slice(0, colon), port: Number(address.slice(colon + 1)) };
}

/** Reads a reply of alternating names and values. */
export function fieldsOf(reply: readonly string[]): Map<string, string> {
  const fields = new Map<string, string>();
  for (let at = 0; at < reply.length; at += 2) fields.set(reply[at]!, reply[at + 1]!);
  return fields;
}
