// Plain connections, and what a server says of its own work.
import { Cluster, Redis } from 'ioredis';
import { sum } from './metrics.js';
import { type Endpoint, HOST } from './protocol.js';

export type Connection = Redis | Cluster;

export function addresses({ ports }: Endpoint): { host: string; port: number }[] {
  return ports.map((port) => ({ host: HOST, port }));
}

/** A connection to the Cluster, or one to each server. */
export function connectAll(endpoint: Endpoint, enableAutoPipelining = false): [Connection, ...Connection[]] {
  if (endpoint.cluster) return [new Cluster(addresses(endpoint), { enableAutoPipelining })];
  const connections = addresses(endpoint).map((address) => new Redis({ ...address, enableAutoPipelining }));
  return connections as [Redis, ...Redis[]];
}

/** Script calls and CPU seconds since the servers started. */
export async function readUsage(servers: Connection[]): Promise<{ scripts: number; cpu: number }> {
  const reports = await Promise.all(
    servers.flatMap((server) => [server.info('cpu'), server.info('commandstats')]),
  );
  const total = (pattern: RegExp): number =>
    sum([...reports.join('\n').matchAll(pattern)].map((match) => Number(match[1])));
  return {
    scripts: total(/^cmdstat_eval(?:sha)?(?:_ro)?:calls=(\d+)/gm),
    cpu: total(/^used_cpu_(?:sys|user):([\d.]+)/gm),
  };
}
