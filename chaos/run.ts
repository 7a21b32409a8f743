// One chaos run: starts servers and workers, injects faults for a while, and collects the history.
import { setTimeout as sleep } from 'node:timers/promises';
import { startRedis } from '../dev/redis-server.js';
import { type Topology, startCluster, startReplicated, startSentinel } from '../dev/topologies.js';
import { createObjects, openGate, readRemains } from './ending.js';
import { type FaultKinds, SERVER_FAULTS, type Servers, WORKER_FAULTS } from './faults.js';
import { Worker } from './fleet.js';
import { type Fault, type History, now } from './history.js';
import { Random } from './random.js';
import { FencedResource } from './resource.js';

export interface ChaosOptions {
  /** Fixes every choice of fault and of work. Timing still varies from run to run. */
  seed: number;
  /** For how many milliseconds new faults start. */
  duration: number;
  topology: keyof typeof TOPOLOGIES;
  replicaAck: number | 'auto';
  /** The kinds of fault to choose from. All by default. */
  faults?: string[];
  /** Where the workers write their journals. */
  directory: string;
}

// One replica a primary: one acknowledgement protects only a failover to the replica that gave it.
const QUICK_FAILOVERS = { replicas: 1, proxied: true, failureTimeout: 1000 };
const startSingle = (): Promise<Topology> => startReplicated({ replicas: 0 });

export const TOPOLOGIES = {
  single: startSingle,
  sentinel: (): Promise<Topology> => startSentinel(QUICK_FAILOVERS),
  cluster: (): Promise<Topology> => startCluster(QUICK_FAILOVERS),
};

/** One worker for each. The short leases end during a failover, and the long ones outlast it. */
const LEASES = [1000, 2000, 6000, 6000];
const VOTERS = 3;

async function injectFaults(options: ChaosOptions, servers: Servers, workers: Worker[]): Promise<Fault[]> {
  const faults: Fault[] = [];
  const end = now() + options.duration;

  async function series<Target>(
    label: string,
    kinds: FaultKinds<Target>,
    [shortestGap, longestGap]: [number, number],
    aim: (random: Random) => { target: Target; pid?: number },
  ): Promise<void> {
    const choices = Object.entries(kinds).filter(([kind]) => options.faults?.includes(kind) ?? true);
    for (let round = 0; now() < end; round++) {
      const random = new Random(`${options.seed}/${label}`).fork(round);
      await sleep(random.between(shortestGap, longestGap));
      if (choices.length === 0) continue;
      const [kind, { inject, ...traits }] = random.pick(choices);
      const { target, pid } = aim(random);
      const from = now();
      await inject(target, random);
      faults.push({ kind, pid, from, to: now(), ...traits });
    }
  }

  const results = await Promise.allSettled([
    series<Servers>('servers', SERVER_FAULTS[options.topology], [1500, 3500], () => ({ target: servers })),
    series('workers', WORKER_FAULTS, [100, 1000], (random) => {
      const target = random.pick(workers);
      return { target, pid: target.process.pid };
    }),
  ]);
  for (const result of results) if (result.status === 'rejected') throw result.reason;
  return faults;
}

export async function runChaos(options: ChaosOptions): Promise<History> {
  const started: { stop(): Promise<void> }[] = [];
  const own = <T extends (typeof started)[number]>(part: T): T => (started.unshift(part), part);
  try {
    const topology = own(await TOPOLOGIES[options.topology]());
    const voters: Topology[] = [];
    while (voters.length < VOTERS) voters.push(own(await startSingle()));
    const resourceUrl = own(await startRedis()).url;
    await createObjects(topology);

    const workers: Worker[] = [];
    for (const watchdogTimeout of LEASES) {
      const route = await topology.route();
      const voterRoutes = await Promise.all(voters.map((voter) => voter.route()));
      const plan = {
        seed: `${options.seed}-${workers.length}`,
        address: route.address,
        voters: voterRoutes.map(({ address }) => address),
        resourceUrl,
        watchdogTimeout,
        replicaAck: options.replicaAck,
      };
      const proxies = [route, ...voterRoutes].flatMap(({ proxies }) => proxies);
      workers.push(own(new Worker(plan, proxies, options.directory)));
    }
    await Promise.all(workers.map((worker) => worker.start()));

    const faults = await injectFaults(options, { topology, voters }, workers);

    const gateOpenedAt = now();
    await openGate(topology);
    const failedWorkers = (await Promise.all(workers.map((worker) => worker.finish()))).flat();
    const remains = await readRemains(topology, voters);
    const resource = new FencedResource(resourceUrl);
    const totals = await resource.totals().finally(() => resource.close());
    return {
      calls: workers.flatMap((worker) => worker.calls()),
      faults,
      ending: { gateOpenedAt, failedWorkers, resource: totals, ...remains },
    };
  } finally {
    for (const part of started) await part.stop();
  }
}
