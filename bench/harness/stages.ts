// The servers that loads run on.
import { Redis } from 'ioredis';
import { startProxy } from '../../dev/proxy.js';
import { startRedis } from '../../dev/redis-server.js';
import { startCluster, startReplicated } from '../../dev/topologies.js';
import { type Endpoint, HOST } from '../protocol.js';
import { type Connection, connectAll } from '../redis.js';

export type Topology = 'single' | 'network' | 'independent' | 'replicated' | 'cluster';

interface Servers {
  primaries: number[];
  /** Where clients connect, if not to the primaries. */
  front?: number;
  stop(): Promise<unknown>;
}

export interface Stage {
  endpoint: Endpoint;
  primaries: Redis[];
  /** Reaches the keys that critical sections use. */
  data: Connection;
  stop(): Promise<void>;
}

async function startPlain(length: number): Promise<Servers> {
  const servers = await Promise.all(Array.from({ length }, () => startRedis()));
  return {
    primaries: servers.map(({ port }) => port),
    stop: () => Promise.all(servers.map((server) => server.stop())),
  };
}

async function startDistant(): Promise<Servers> {
  const servers = await startPlain(1);
  const proxy = await startProxy(servers.primaries[0]!);
  // A timer rounds this up to 1 ms. Asking for a whole one would often take a second timer.
  proxy.delay({ requests: 0.5 });
  return { ...servers, front: proxy.port, stop: () => proxy.stop().then(servers.stop) };
}

async function startGroup(start: typeof startCluster | typeof startReplicated): Promise<Servers> {
  const group = await start();
  return { primaries: (await group.primaries()).map(({ port }) => port), stop: () => group.stop() };
}

const STARTERS: Record<Topology, () => Promise<Servers>> = {
  single: () => startPlain(1),
  network: startDistant,
  independent: () => startPlain(3),
  replicated: () => startGroup(startReplicated),
  cluster: () => startGroup(startCluster),
};

export async function startStage(topology: Topology): Promise<Stage> {
  const servers = await STARTERS[topology]();
  const endpoint = {
    ports: servers.front ? [servers.front] : servers.primaries,
    cluster: topology === 'cluster',
  };
  const primaries = servers.primaries.map((port) => new Redis(port, HOST));
  const data = endpoint.cluster ? connectAll(endpoint)[0] : primaries[0]!;
  async function stop(): Promise<void> {
    for (const connection of [data, ...primaries]) connection.disconnect();
    await servers.stop();
  }
  return { endpoint, primaries, data, stop };
}
