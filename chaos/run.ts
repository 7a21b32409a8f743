// One chaos run: starts servers and workers, injects faults for a while, and collects the history.
import { cp, mkdir, mkdtemp, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { inspect } from 'node:util';
import { CACHE, WORKING_TREE, buildCommit, compileAgainst } from '../dev/builds.js';
import { startRedis } from '../dev/redis-server.js';
import {
  type Route,
  type Topology,
  startCluster,
  startReplicated,
  startSentinel,
} from '../dev/topologies.js';
import { injectFaults } from './faults/schedule.js';
import { Worker } from './fleet.js';
import { type History, now } from './history.js';
import { type ChaosOptions, RUSH } from './options.js';
import { FencedResource } from './resource.js';
import { SharedObjects } from './shared-objects.js';

const startSingle = (): Promise<Topology> => startReplicated({ replicas: 0 });

const TOPOLOGIES: Record<ChaosOptions['topology'], (replicas: number) => Promise<Topology>> = {
  single: startSingle,
  replicated: (replicas) => startReplicated({ replicas }),
  // Clients trust the word of sentinels for 2 s, so these must not give a primary up sooner.
  sentinel: (replicas) => startSentinel({ replicas, proxied: true, failureTimeout: 2000 }),
  cluster: (replicas) => startCluster({ replicas, proxied: true, failureTimeout: 2000 }),
};

/** One worker for each. The short leases end during a failover, and the long ones outlast it. */
const LEASES = [1000, 2000, 6000, 6000];
const VOTERS = 3;

/** Copies the build, so that a rebuild during the run does not reach the workers that start later. */
async function prepareWorkers({ commit }: ChaosOptions, directory: string): Promise<string> {
  await cp(dirname(commit ? await buildCommit(commit) : WORKING_TREE), join(directory, 'dist'), {
    recursive: true,
    // Another run may be rebuilding, and its drafts vanish.
    filter: (path) => !/\.js(on)?\.\d+$/.test(path),
  });
  const library = join(directory, 'dist/index.js');
  await compileAgainst(library, [join(import.meta.dirname, 'worker/main.ts')], directory);
  return library;
}

export async function runChaos(options: ChaosOptions): Promise<History> {
  const started: { stop(): Promise<void> }[] = [];
  const own = <T extends (typeof started)[number]>(part: T): T => (started.unshift(part), part);
  try {
    await mkdir(CACHE, { recursive: true });
    const directory = await mkdtemp(join(CACHE, 'chaos-run-'));
    own({ stop: () => rm(directory, { recursive: true }) });
    const library = await prepareWorkers(options, directory);

    const topology = own(await TOPOLOGIES[options.topology](options.replicas));
    const voters: Topology[] = [];
    while (voters.length < VOTERS) voters.push(own(await startSingle()));
    const resourceUrl = own(await startRedis()).url;
    const objects = new SharedObjects(library, topology, voters);
    await objects.setLatches();

    const routes: Route[] = [];
    const addWorker = async (watchdogTimeout?: number): Promise<Worker> => {
      const route = await topology.route();
      const voterRoutes = await Promise.all(voters.map((voter) => voter.route()));
      const plan = {
        seed: `${options.seed}-${routes.length}`,
        address: route.address,
        voters: voterRoutes.map(({ address }) => address),
        resourceUrl,
        watchdogTimeout,
        rest: options.rest,
        replicaAck: options.replicaAck,
      };
      routes.push(route);
      const proxies = [route, ...voterRoutes].flatMap(({ proxies }) => proxies);
      return own(new Worker(plan, proxies, directory));
    };
    const harmed: Worker[] = [];
    for (const lease of LEASES) harmed.push(await addWorker(lease));
    // The one with the default lease meets only the faults of the servers.
    const workers = [...harmed, await addWorker()];
    await Promise.all(workers.map((worker) => worker.start()));

    if (options.faults.includes(RUSH)) await Promise.all(workers.map((worker) => worker.rush()));
    const resetLatches = (names: string[]): Promise<void> => objects.setLatches(names);
    const injected = await injectFaults(options, { topology, voters, routes, resetLatches }, harmed);

    // Whatever goes wrong from here on, the history is kept.
    let { breakdown } = injected;
    const noteFailure = (error: unknown): void =>
      void (breakdown ??= `The run did not end: ${inspect(error)}`);
    const gateOpenedAt = now();
    await objects.openGate().catch(noteFailure);
    const failedWorkers = (await Promise.all(workers.map((worker) => worker.finish()))).flat();
    const remains = breakdown ? undefined : await objects.readRemains().catch(noteFailure);
    const resource = new FencedResource(resourceUrl);
    const totals = await resource.totals().finally(() => resource.close());
    return {
      calls: workers.flatMap((worker) => worker.calls()),
      faults: injected.faults,
      ending: {
        gateOpenedAt,
        failedWorkers,
        breakdown,
        resource: totals,
        counts: [],
        leftoverKeys: [],
        ...remains,
      },
    };
  } finally {
    for (const part of started) await part.stop();
  }
}
