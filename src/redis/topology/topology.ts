import type { NatMap, RedisOptions } from 'ioredis';
import type { Connection } from '../connection/connection.js';
import { LastingFault, type Pause } from '../faults.js';

/** A primary with no replica that acknowledges writes, or with fewer than could be promoted. */
export interface ReplicaLoss {
  readonly address: string;
  readonly connection: Connection;
  readonly acknowledging: number;
  /** The most replicas that this client ever saw acknowledge. */
  readonly mostSeen: number;
  /** Milliseconds since this client noticed the latest loss. */
  readonly lostFor: number;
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
  /** How many replicas of this primary the deployment has on record. */
  replicaCountOf(address: string): number;
  /** Gives the reason to pause, unless it is ruled out that this primary was cut off and replaced. */
  confirmPrimary(loss: ReplicaLoss): Promise<Pause | undefined>;
  /** For how long a confirmation holds, from when it was asked for. */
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

/** Where to connect for an address that a server announced. Throws if the user's `natMap` is at fault. */
export function endpointOf(address: string, natMap: NatMap | undefined): { host: string; port: number } {
  const colon = address.lastIndexOf(':');
  try {
    const mapped = typeof natMap === 'function' ? natMap(address) : natMap?.[address];
    if (mapped && !(mapped.host && mapped.port)) throw new TypeError('it must give { host, port } or null');
    return mapped || { host: address.slice(0, colon), port: Number(address.slice(colon + 1)) };
  } catch (cause) {
    throw new LastingFault(`natMap failed for ${address}: ${String(cause)}`, { cause });
  }
}
