// The faults of the servers, and of the network between them.
import { setTimeout as sleep } from 'node:timers/promises';
import type { OpenSocket } from '../../dev/proxy.js';
import {
  type ClusterTopology,
  type FailedReplica,
  type Failure,
  type Route,
  type Topology,
  eventually,
} from '../../dev/topologies.js';
import { now } from '../history.js';
import { ALL_NAMES, NAMES, TARGET_NAMES } from '../objects.js';
import type { Random } from '../random.js';
import { type FaultKind, type FaultKinds, OUTAGE, SILENT_SOCKET } from './kind.js';

export interface Servers {
  topology: Topology;
  voters: Topology[];
  /** One for each worker. */
  routes: Route[];
  /** Sets again those of the latches that are among `names`. */
  resetLatches(names: string[]): Promise<void>;
}

/** Outlasts the pause in grants, so that the next fault finds every holder told. */
const RESTART_LENGTH = 6000;
/** Outlasts the default lease. */
const LONG_FREEZE = 33_000;

function failover(failure: Failure, { lag = 0 } = {}): FaultKind<Servers> {
  return {
    ...OUTAGE,
    async inject({ topology }, random) {
      const name = random.pick(TARGET_NAMES);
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

/** Some workers stay with the primary and one replica, while the rest go on with the other replica. */
const partition: FaultKind<Servers> = {
  ...OUTAGE,
  async inject({ topology, routes }, random) {
    const [inside, outside] = [random.between(0, routes.length - 1), random.between(1, routes.length - 1)];
    const cutOff = routes.filter(
      (_, index) => index === inside || (index !== (inside + outside) % routes.length && random.percent(40)),
    );
    const { replaced, heal } = await topology.partition(cutOff, random.pick(TARGET_NAMES));
    await replaced();
    await sleep(random.between(1000, 4000));
    await heal();
  },
};

/** Fails one replica of a primary, or all of them. */
function replicaFault(failure: 'crash' | 'freeze', { isLong = false } = {}): FaultKind<Servers> {
  return {
    unseats: true,
    async inject({ topology }, random) {
      const name = random.pick(isLong ? NAMES.kept : TARGET_NAMES);
      const { length } = await topology.replicasOf(await topology.primary(name));
      const count = isLong ? length : random.between(1, length);
      const failed: FailedReplica[] = [];
      while (failed.length < count) failed.push(await topology.failReplica(failure, name));
      await sleep(isLong ? LONG_FREEZE : random.between(1000, 6000));
      for (const { rejoin } of failed) await rejoin();
    },
  };
}

function emptyRestart(sockets?: OpenSocket): FaultKind<Servers> {
  const wasSilent = sockets === 'silent';
  return {
    ...OUTAGE,
    ...(wasSilent && SILENT_SOCKET),
    async inject({ topology, resetLatches }, random) {
      const name = random.pick(TARGET_NAMES);
      const node = await topology.primary(name);
      const primaries = await Promise.all(ALL_NAMES.map((it) => topology.primary(it)));
      const names = ALL_NAMES.filter((_, index) => primaries[index] === node);
      const killedAt = now();
      await topology.restartEmpty(node, sockets);
      const startedAt = now();
      await eventually(async () => (await topology.primary(name)).admin.exists(name));
      const servingAt = now();
      await Promise.all([sleep(RESTART_LENGTH), topology.whole()]);
      await resetLatches(names);
      return { restart: { names, killedAt, startedAt, servingAt, wasSilent } };
    },
  };
}

async function freezeBriefly(topology: Topology, longest: number, random: Random): Promise<void> {
  const { server } = await topology.primary();
  await server.pause();
  await sleep(random.between(100, longest));
  await server.resume();
}

const migration: FaultKind<Servers> = {
  async inject({ topology }, random) {
    const { moveKeys, finish } = await (topology as ClusterTopology).beginMigration(
      random.pick(TARGET_NAMES),
    );
    for (let step = 0; step < 3; step++) {
      await sleep(random.between(0, 300));
      await moveKeys((_key, index) => index === 0);
    }
    await finish();
  },
  // Scripts on several keys are refused while their slot moves.
  ...OUTAGE,
};

const ANY_SERVERS: FaultKinds<Servers> = {
  'script-flush': {
    async inject({ topology }) {
      await Promise.all(topology.nodes.map(({ admin }) => admin.script('FLUSH')));
    },
  },
  'voter-freeze': { inject: ({ voters }, random) => freezeBriefly(random.pick(voters), 2000, random) },
  'empty-restart': emptyRestart(),
  'half-open-restart': emptyRestart('half-open'),
  'silent-restart': emptyRestart('silent'),
};

const PLAIN_ADDRESS: FaultKinds<Servers> = {
  'server-freeze': { ...OUTAGE, inject: ({ topology }, random) => freezeBriefly(topology, 3000, random) },
};

const REPLICAS: FaultKinds<Servers> = {
  'replica-freeze': replicaFault('freeze'),
  'replica-crash': replicaFault('crash'),
  'long-replica-freeze': replicaFault('freeze', { isLong: true }),
};

export const FAILOVERS: FaultKinds<Servers> = {
  'primary-crash': failover('crash'),
  'primary-freeze': failover('freeze'),
  'primary-isolated': failover('isolate'),
  'manual-failover': failover('manual'),
  'lagging-replica-promoted': failover('crash', { lag: 600 }),
  partition,
};

export const SERVER_FAULTS = {
  single: { ...ANY_SERVERS, ...PLAIN_ADDRESS },
  replicated: { ...ANY_SERVERS, ...PLAIN_ADDRESS, ...REPLICAS },
  sentinel: { ...ANY_SERVERS, ...REPLICAS, ...FAILOVERS },
  cluster: { ...ANY_SERVERS, ...REPLICAS, ...FAILOVERS, 'slot-migration': migration },
} satisfies Record<string, FaultKinds<Servers>>;
