import { Cluster, type NatMap, type RedisOptions } from 'ioredis';

/** Where a deployment is, as JSON that a child process can be given. */
export type Address = RedisOptions | { cluster: { host: string; port: number }[]; natMap?: NatMap };

/** The `redis` option of `createClient`. A Cluster connects on its first command, so a template never does. */
export function toRedisOption(address: Address): RedisOptions | Cluster {
  if (!('cluster' in address)) return address;
  return new Cluster(address.cluster, { natMap: address.natMap, lazyConnect: true });
}
