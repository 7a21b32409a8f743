// The servers that the suite runs on, each with its Redisson clients.
import type { Redis } from 'ioredis';
import { type Address, startCluster, startReplicated } from '../../../dev/topologies.js';
import type { JavaClient, Jvm } from './jvm.js';

/** Both libraries' default. A waiter that gets in within a second has therefore been sent a message. */
export const LONG_LEASE = 30_000;
export const SHORT_LEASE = 2000;

export interface Deployment {
  address: Address;
  urls: string[];
  servers: Redis[];
  /** A Redisson client for each watchdog timeout. */
  java(lease: number): JavaClient;
  stop(): Promise<void>;
}

const STARTERS = {
  'one server': () => startReplicated({ replicas: 0 }),
  Cluster: () => startCluster(),
};

export type DeploymentName = keyof typeof STARTERS;

export const DEPLOYMENT_NAMES = Object.keys(STARTERS) as DeploymentName[];

/** Redisson's defaults, but with fewer threads and idle connections. */
export function redissonConfig(urls: string[], lease: number, clusterSettings: object = {}): object {
  const idle = { masterConnectionMinimumIdleSize: 2, slaveConnectionMinimumIdleSize: 2 };
  const servers =
    urls.length > 1
      ? { clusterServersConfig: { nodeAddresses: urls, ...idle, ...clusterSettings } }
      : { singleServerConfig: { address: urls[0], connectionMinimumIdleSize: 2 } };
  return { ...servers, lockWatchdogTimeout: lease, nettyThreads: 4, threads: 4 };
}

export async function startDeployment(name: DeploymentName, jvm: Jvm): Promise<Deployment> {
  const topology = await STARTERS[name]();
  const urls = topology.nodes.map((node) => node.server.url);
  const clients = new Map<number, JavaClient>();
  for (const lease of [LONG_LEASE, SHORT_LEASE])
    clients.set(lease, await jvm.connect(redissonConfig(urls, lease)));
  return {
    address: topology.address,
    urls,
    servers: topology.nodes.map((node) => node.admin),
    java: (lease) => clients.get(lease)!,
    stop: () => topology.stop(),
  };
}
