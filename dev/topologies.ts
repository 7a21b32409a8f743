// Throwaway replicated, Sentinel and Cluster deployments on loopback.
export { type Address, toRedisOption } from './topologies/address.js';
export { type ClusterTopology, type Migration, startCluster } from './topologies/cluster.js';
export type { TopologyOptions } from './topologies/deployment.js';
export type { Route } from './topologies/network.js';
export { type RedisNode, eventually } from './topologies/node.js';
export { type PlainTopology, startReplicated } from './topologies/plain.js';
export { MASTER_NAME, type SentinelTopology, startSentinel } from './topologies/sentinel.js';
export type { FailedReplica, Failover, Failure, Partition, Topology } from './topologies/topology.js';
