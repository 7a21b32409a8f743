import { Cluster } from 'ioredis';
import { createClient } from 'latchwork';
import type { Endpoint } from '../protocol.js';
import { addresses } from '../redis.js';

export type Latchwork = ReturnType<typeof createClient>;

/** A client of the Cluster, or one of each server, on default settings. */
export function openClients(endpoint: Endpoint): [Latchwork, ...Latchwork[]] {
  const nodes = addresses(endpoint);
  const templates = endpoint.cluster ? [new Cluster(nodes, { lazyConnect: true })] : nodes;
  return templates.map((redis) => createClient({ redis })) as [Latchwork, ...Latchwork[]];
}
