// The contract that every lock-like primitive keeps, on any topology.
import { rm } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { afterAll, beforeAll, describe, vi } from 'vitest';
import { Resources, test as base } from '../support/fixtures.js';
import { times, uniqueName } from '../support/helpers.js';
import { basics } from './basics.js';
import { type Address, DEFINITIONS, KINDS, type KindName } from './kinds.js';
import { leases } from './leases.js';
import { outages, replays, wakeUps } from './network.js';
import { formerHolders, reentry, sharedObject, strangers } from './ownership.js';
import { closing, processes } from './processes.js';
import { type Deployment, type Party, Stage, type Suite } from './stage.js';
import { Store } from './store.js';
import { waiting } from './waiting.js';

export { DEFINITIONS, KINDS, type Address, type KindName };

export interface Topology {
  address: Address;
  stop(): Promise<void>;
}

export interface ContractOptions {
  kinds?: readonly KindName[];
  /** Adds the cases that put a proxy in front of the topology, whose address must then be a URL. */
  proxy?: boolean;
  /** Runs only the basic cases, and one at a time, for a server that shares the tests’ thread. */
  basicsOnly?: boolean;
  /** How many cases run at once. Fewer where a client has many servers to connect to. */
  concurrency?: number;
}

const pathOf = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));

/** Compiled once: dozens of children would each spend longer on loading TypeScript than on their work. */
async function buildWorker(resources: Resources) {
  const outfile = pathOf(`../../.cache/${uniqueName('worker')}.mjs`);
  const entryPoints = [pathOf('worker.ts')];
  await build({ entryPoints, outfile, bundle: true, packages: 'external', platform: 'node', format: 'esm' });
  return resources.own(outfile, rm);
}

async function deploy(startTopology: () => Promise<Topology>, resources: Resources): Promise<Deployment> {
  const topology = resources.own(await startTopology(), (topology) => topology.stop());
  const restOfRedLock = await times(2, () => resources.server());
  const addresses = [topology.address, ...restOfRedLock.map((server) => server.url)];
  const stores = addresses.map((address) =>
    resources.own(new Store(address), ({ redis }) => redis.disconnect()),
  );
  return { addresses, stores, workerFile: await buildWorker(resources) };
}

export function describeContract(
  title: string,
  startTopology: () => Promise<Topology>,
  { kinds = KINDS, proxy = false, basicsOnly = false, concurrency = 24 }: ContractOptions = {},
) {
  // Most cases sleep through a lease.
  vi.setConfig({ maxConcurrency: concurrency });

  describe(title, () => {
    const resources = new Resources();
    let deployment: Deployment;
    beforeAll(async () => void (deployment = await deploy(startTopology, resources)));
    afterAll(() => resources.dispose());

    const suites = kinds.map((kindName): Suite => {
      const test = base.extend<{ stage: Stage; a: Party; b: Party }>({
        stage: ({ start }, use) => use(new Stage(kindName, deployment, start)),
        a: ({ stage }, use) => use(stage.party()),
        b: ({ stage }, use) => use(stage.party()),
      });
      return { test, kindName, kind: DEFINITIONS[kindName] };
    });

    if (basicsOnly) {
      for (const suite of suites) describe(suite.kindName, () => basics(suite));
      return;
    }

    // One at a time: flow tracking switches itself on and off, and another test's hold would keep it on.
    for (const suite of suites) {
      describe(`${suite.kindName} ownership`, () => {
        if (!suite.kind.rival) sharedObject(suite);
        if (!suite.kind.ownerless) for (const cases of [reentry, strangers]) cases(suite);
      });
    }

    for (const suite of suites) {
      describe.concurrent(suite.kindName, () => {
        for (const cases of [basics, waiting, leases, processes]) cases(suite);
        if (!suite.kind.ownerless) formerHolders(suite);
        if (proxy) for (const cases of [replays, outages, wakeUps]) cases(suite);
        closing(suite, proxy);
      });
    }
  });
}
