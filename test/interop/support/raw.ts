import { Cluster, Redis } from 'ioredis';
import type { Address } from '../../../dev/topologies.js';

export function connectTo(address: Address): Redis | Cluster {
  return 'cluster' in address ? new Cluster(address.cluster) : new Redis(address);
}
