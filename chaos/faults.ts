// The faults. Those of workers follow one another, as do those of servers, and the two series run side by side.
import { setTimeout as sleep } from 'node:timers/promises';
import type { FaultProxy } from '../dev/proxy.js';
import type { ClusterTopology, Failure, Topology } from '../dev/topologies.js';
import type { Worker } from './fleet.js';
import type { Fault } from './history.js';
import { ALL_NAMES } from './objects.js';
import type { Random } from './random.js';

export interface FaultKind<Target> extends Pick<Fault, 'unseats' | 'failover'> {
  /** Resolves once the fault has been mended. */
  inject(target: Target, random: Random): Promise<unknown>;
}

export type FaultKinds<Target> = Record<string, FaultKind<Target>>;

export interface Servers {
  topology: Topology;
  voters: Topology[];
}

const isScript = (request: string): boolean => /\r\neval(sha)?\r\n/i.test(request);

/** Disturbs every proxy of a worker for up to `longest` ms. */
function onNetwork(longest: number, disturb: (proxy: FaultProxy, random: Random) => void) {
  return async ({ proxies }: Worker, random: Random): Promise<void> => {
    for (const proxy of proxies) disturb(proxy, random);
    await sleep(random.between(100, longest));
    for (const proxy of proxies) proxy.heal();
  };
}

/** Sets a trap for the next script on every proxy of a worker, for half a second. */
function onNextScript(
  setTrap: (proxy: FaultProxy, match: typeof isScript, random: Random) => Promise<unknown>,
) {
  return async ({ proxies }: Worker, random: Random): Promise<void> => {
    let isArmed = true;
    for (const proxy of proxies) void setTrap(proxy, (request) => isArmed && isScript(request), random);
    await sleep(500);
    isArmed = false;
  };
}

export const WORKER_FAULTS: FaultKinds<Worker> = {
  'lost-reply': { inject: onNextScript((proxy, match) => proxy.dropReply(match)) },
  'late-request': {
    inject: onNextScript(async (proxy, match, random) => {
      const lateness = random.between(50, 1500);
      const request = proxy.holdRequest(match, { disconnect: true });
      await request.caught;
      await sleep(lateness);
      await request.deliver();
    }),
  },
  delay: {
    inject: onNetwork(2500, (proxy, random) =>
      proxy.delay({ requests: random.between(0, 100), replies: random.between(0, 150) }),
    ),
  },
  'black-hole': { unseats: true, inject: onNetwork(4000, (proxy) => proxy.blackHole()) },
  cut: { unseats: true, inject: onNetwork(2000, (proxy) => proxy.cut()) },
  'half-open': {
    unseats: true,
    // The fault lasts until the client has noticed.
    inject: onNetwork(4000, (proxy, random) => random.percent(30) && proxy.strand()),
  },
  pause: {
    unseats: true,
    async inject({ process }, random) {
      process.pause();
      await sleep(random.between(100, 4000));
      process.resume();
    },
  },
  kill: { inject: (worker) => worker.replace() },
};

function failover(failure: Failure, { lag = 0 } = {}): FaultKind<Servers> {
  return {
    unseats: true,
    failover: true,
    async inject({ topology }, random) {
      const name = random.pick(ALL_NAMES);
      if (lag) {
        await topology.lagReplication(lag, name);
        await sleep(random.between(lag, 2 * lag));
      }
      const { rejoin } = await topology.depose(failure, name);
      await sleep(random.between(0, 1000));
      await rejoin();
    },
  };
}

async function freezeBriefly(topology: Topology, longest: number, random: Random): Promise<void> {
  const { server } = await topology.primary();
  await server.pause();
  await sleep(random.between(100, longest));
  await server.resume();
}

const ANY_SERVERS: FaultKinds<Servers> = {
  'script-flush': {
    inject: ({ topology }) => Promise.all(topology.nodes.map(({ admin }) => admin.script('FLUSH'))),
  },
  'voter-freeze': { inject: ({ voters }, random) => freezeBriefly(random.pick(voters), 2000, random) },
};

const FAILOVERS: FaultKinds<Servers> = {
  'primary-crash': failover('crash'),
  'primary-freeze': failover('freeze'),
  'primary-isolated': failover('isolate'),
  'manual-failover': failover('manual'),
  'lagging-replica-promoted': failover('crash', { lag: 600 }),
};

const migration: FaultKind<Servers> = {
  async inject({ topology }, random) {
    const { moveKeys, finish } = await (topology as ClusterTopology).beginMigration(random.pick(ALL_NAMES));
    for (let step = 0; step < 3; step++) {
      await sleep(random.between(0, 300));
      await moveKeys((_key, index) => index === 0);
    }
    await finish();
  },
  // Scripts on several keys are refused while their slot moves.
  unseats: true,
};

export const SERVER_FAULTS = {
  single: {
    ...ANY_SERVERS,
    'server-freeze': {
      unseats: true,
      inject: ({ topology }, random) => freezeBriefly(topology, 3000, random),
    },
  },
  sentinel: { ...ANY_SERVERS, ...FAILOVERS },
  cluster: { ...ANY_SERVERS, ...FAILOVERS, 'slot-migration': migration },
} satisfies Record<string, FaultKinds<Servers>>;
