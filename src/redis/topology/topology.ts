import type { NatMap, RedisOptions } from 'ioredis';
import type { Connection } from '../connection/connection.js';

/** A primary that has no replica online. */
export interface ReplicaLoss {
  readonly address: string;
  readonly connection: Connection;
  /** For how long this client has seen it without one, in milliseconds. */
  readonly lostFor: number;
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
  rulesOutFailover(loss: ReplicaLoss): Promise<boolean>;
  /** For how long that answer holds, from when it was asked for. */
  readonly confirmationTtl: number;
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
