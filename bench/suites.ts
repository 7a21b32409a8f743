// The loads and their targets. A load names only what differs from `DEFAULTS` in harness/load.ts.
import type { PeerId } from './harness/libraries.js';
import type { Load, Suite } from './harness/load.js';
import { type Target, atLeast, atMost, reported, versusLoad, versusPeers } from './harness/targets.js';
import type { Call, Probe } from './protocol.js';

type Shape = Partial<Load>;

/** The peers that lead with one holder at a time, and with many. The core suite runs them all. */
const SERIAL_LEADERS: PeerId[] = ['redis-semaphore', 'redisson'];
const PARALLEL_LEADERS: PeerId[] = ['redis-semaphore-pipelined', 'verrou', 'redisson'];
const HOT: Shape = { clients: 4, flows: 16, names: 'shared', section: 'counter' };

const count = (value: number): string => value.toLocaleString('en-US');
const flowsOf = (flows: number): string => (flows === 1 ? 'one flow' : `${count(flows)} flows`);
const load = (id: string, title: string, shape: Shape, ...targets: Target[]): Load => ({
  ...shape,
  id,
  title,
  targets,
});
const probe = (id: string, title: string, probe: Probe, ...targets: Target[]): Load =>
  load(id, title, { probe }, ...targets);

const core: Load[] = [
  // Two round trips: the most that a lone cycle, or any lock around this section, could reach.
  load('no-lock', 'GET and SET with no lock', { call: 'none', names: 'shared', section: 'counter' }),
  load(
    'free-1',
    'One flow, fresh names',
    {},
    versusPeers('rate', 0.85, 'npm'),
    versusPeers('rate', undefined, 'java'),
    versusLoad('rate', 'no-lock'),
  ),
  load(
    'free-256',
    '256 flows, fresh names',
    { flows: 256 },
    versusPeers('rate', 2, 'npm'),
    versusPeers('rate', 2, 'java'),
  ),
  load(
    'hot',
    '4 processes × 16 flows on one name',
    { ...HOT, length: 4 },
    versusPeers('rate', 2, 'npm'),
    versusPeers('rate', 2, 'java'),
    versusLoad('rate', 'no-lock'),
    versusPeers('longest', 10, 'npm'),
    versusPeers('longest', undefined, 'java'),
  ),
  load(
    'handoff',
    'Release to a sleeping waiter',
    { pattern: 'handoff', clients: 2, length: 1.5 },
    versusPeers('median', 1.2, 'npm'),
    versusPeers('median', undefined, 'java'),
  ),
  probe(
    'idle-waiters',
    '1,000 idle waiters on one name',
    { kind: 'idleWaiters', waiters: 1000 },
    atMost('scriptsPerSecond', 1),
  ),
  probe(
    'held-10000',
    '10,000 held locks',
    { kind: 'held', locks: 10_000 },
    atMost('scriptsPerRound', 200),
    atMost('timers', 1),
    atMost('lost', 0),
  ),
];

const OWN_NAMES: Shape = { names: 'own' };
const FOUR_PERMITS: Shape = { section: 'gauge', permits: 4 };
const PRIMITIVES: [call: Call, title: string, free?: Shape, contended?: Shape][] = [
  ['fair', 'FairLock'],
  ['fenced', 'FencedLock'],
  ['read', 'Read lock', {}, { section: 'readMostly' }],
  ['write', 'Write lock'],
  ['multi', 'MultiLock of 3'],
  ['red', 'RedLock on 3 servers', { topology: 'independent' }, { topology: 'independent' }],
  ['semaphore', 'Semaphore', OWN_NAMES, FOUR_PERMITS],
  ['withPermit', 'Semaphore.withPermit', OWN_NAMES, FOUR_PERMITS],
  ['permit', 'PermitExpirableSemaphore', OWN_NAMES, FOUR_PERMITS],
  ['latch', 'CountDownLatch', {}, { call: 'countDown', section: 'empty' }],
  ['runOnce', 'runOnce'],
];
const ON_NPM: Call[] = ['multi', 'red', 'withPermit', 'permit'];

const primitives: Load[] = [
  load('lock-1', 'RLock, one flow', { peers: [] }),
  ...PRIMITIVES.flatMap(([call, title, free, contended]) => [
    load(
      `${call}-1`,
      `${title}, one flow`,
      { call, ...free },
      versusPeers('rate'),
      ...(ON_NPM.includes(call) ? [] : [versusLoad('rate', 'lock-1', 1 / 1.6)]),
    ),
    load(`${call}-256`, `${title}, 256 flows`, { call, flows: 256, ...free }, versusPeers('rate', 2)),
    load(`${call}-hot`, `${title}, contended`, { call, ...HOT, ...contended }, versusPeers('rate', 2)),
  ]),
  load(
    'limiter-one',
    'Rate limiter, 256 flows on one name',
    { call: 'consume', flows: 256, names: 'shared' },
    versusPeers('rate', 2),
  ),
  load(
    'limiter-many',
    'Rate limiter, 1,000 flows on 1,000 names',
    { call: 'consume', flows: 1000, ...OWN_NAMES },
    versusPeers('rate', 2),
  ),
];

/** A re-entry's cycle is two acquisitions, so half the plain rate is level. */
const INTERFACES: [call: Call, title: string, baseline: Call, share: number][] = [
  ['tryLock', '`tryLock`', 'lock', 0.75],
  ['withLock', '`withLock`', 'lock', 0.75],
  ['awaitUsing', '`await using`', 'lock', 0.75],
  ['reentry', 'Lock and re-entry', 'lock', 0.75 / 2],
  ['leaseTime', 'With `leaseTime`', 'lock', 0.75],
  ['waitTime', 'With `waitTime`', 'lock', 0.75],
  ['signal', 'With `signal`', 'lock', 0.75],
  ['DistributedLock', '`@DistributedLock`', 'withLock', 1 / 1.1],
  ['RejectDuplicates', '`@RejectDuplicates`', 'withLock', 1 / 1.1],
  ['singleFlight', '`singleFlight`, first call', 'lock', 0.5],
  ['keptFlight', 'The same with `keepFor` and `fingerprint`', 'lock', 0.5],
];

const interfaces: Load[] = [1, 256].flatMap((flows) => [
  load(`lock-${flows}`, `\`lock\`, ${flowsOf(flows)}`, { flows, peers: [] }),
  ...INTERFACES.map(([call, title, baseline, share]) =>
    load(
      `${call}-${flows}`,
      `${title}, ${flowsOf(flows)}`,
      { call, flows },
      versusLoad('rate', `${baseline}-${flows}`, share),
    ),
  ),
]);

/** The plain lock against the leading peers, for the record. */
const plain = (id: string, title: string, shape: Shape, margin?: number): Load =>
  load(
    id,
    title,
    { peers: shape.flows && shape.names !== 'shared' ? PARALLEL_LEADERS : SERIAL_LEADERS, ...shape },
    versusPeers('rate', margin),
  );

const conditions: Load[] = [
  ...[16, 4096].map((flows) => plain(`loopback-${flows}`, `Loopback, ${flowsOf(flows)}`, { flows })),
  ...[1, 16, 256, 4096].map((flows) =>
    plain(`network-${flows}`, `1 ms away, ${flowsOf(flows)}`, { flows, topology: 'network' }),
  ),
  plain('network-hot', '1 ms away, contended', { ...HOT, topology: 'network' }),
  plain('long-names', 'Names of 500 bytes, 100 flows', { flows: 100, nameLength: 500 }),
  plain('compute', '20 µs of CPU inside, 100 flows', { flows: 100, section: 'compute' }),
  plain('sleep-hot', 'A 1 ms timer inside, 3 × 7 flows on one name', {
    ...HOT,
    clients: 3,
    flows: 7,
    section: 'sleep',
  }),
];

const NPM_LEADERS: Shape = {
  node24: true,
  peers: ['redis-semaphore', 'redis-semaphore-pipelined', 'verrou'],
};
const node24: Load[] = [
  plain('free-1', 'Node 24, one flow', NPM_LEADERS, 0.85),
  plain('free-256', 'Node 24, 256 flows', { ...NPM_LEADERS, flows: 256 }, 2),
  plain('hot', 'Node 24, contended', { ...NPM_LEADERS, ...HOT }, 2),
  load(
    'awaits',
    'Node 24, unrelated code',
    { node24: true, probe: { kind: 'awaits' } },
    atMost('awaitHeld', 80),
    reported('awaitAfter'),
  ),
];

const topologies: Load[] = [
  load('single-256', 'One server, 256 flows', { flows: 256, peers: [] }),
  load(
    'replica-256',
    'Acknowledged by a replica, 256 flows',
    { flows: 256, topology: 'replicated', peers: ['redisson'] },
    versusLoad('rate', 'single-256', 0.5),
    versusPeers('rate'),
  ),
  plain('cluster-1', 'Cluster of 3, one flow', { topology: 'cluster' }, 1),
  plain(
    'cluster-256',
    'Cluster of 3, 256 flows',
    { topology: 'cluster', flows: 256, peers: ['redis-semaphore', ...PARALLEL_LEADERS] },
    1,
  ),
  plain('cluster-hot', 'Cluster of 3, contended', { topology: 'cluster', ...HOT }, 1),
];

/** "Flat" is within a factor of 1.5 of the smallest size. */
const FLAT = 1 / 1.5;

const crowds: Load[] = [
  ...[10, 100, 1000].map((waiters) =>
    load(
      `fair-${waiters}`,
      `FairLock, ${count(waiters)} waiters`,
      { ...HOT, call: 'fair', clients: 2, flows: waiters / 2, peers: [], length: waiters > 100 ? 4 : 1 },
      ...(waiters > 10 ? [versusLoad('rate', 'fair-10', FLAT), versusLoad('redisCpu', 'fair-10', FLAT)] : []),
    ),
  ),
  ...[2, 8, 32].map((clients) =>
    load(
      `clients-${clients}`,
      `One name, ${clients} clients of one flow`,
      { ...HOT, clients, flows: 1, peers: ['redisson'], length: 2 },
      atLeast('leastShare', 0.5),
      versusPeers('rate'),
      ...(clients > 2 ? [versusLoad('scripts', 'clients-2', FLAT)] : []),
    ),
  ),
];

/** "Linear" is a cost for each waiter within a factor of 2 at ten times the size. */
const waiters = (id: string, title: string, namesFor: (waiters: number) => number): Load[] =>
  [10_000, 100_000].map((waiters) =>
    probe(
      `${id}-${waiters}`,
      `${count(waiters)} waiters ${title}`,
      { kind: 'waiters', waiters, names: namesFor(waiters) },
      ...(waiters > 10_000 ? (['heapEach', 'enqueueCpu', 'cancelCpu', 'grantCpu'] as const) : []).map(
        (metric) => versusLoad(metric, `${id}-10000`, 0.5),
      ),
    ),
  );

const scale: Load[] = [
  probe(
    'held-100000',
    '100,000 held locks',
    { kind: 'held', locks: 100_000 },
    atMost('lost', 0),
    atMost('heapEach', 1024),
    atMost('loopBlocked', 10),
    atMost('redisBlocked', 10),
  ),
  ...waiters('one-name', 'on one name', () => 1),
  ...waiters('many-names', 'ten to a name', (waiters) => waiters / 10),
  probe(
    'branches-1000',
    '1,000 parallel re-entries',
    { kind: 'branches', branches: 1000 },
    atMost('reentryCpu', 100),
  ),
  probe(
    'branches-10000',
    '10,000 parallel re-entries',
    { kind: 'branches', branches: 10_000 },
    versusLoad('reentryCpu', 'branches-1000', 0.5),
  ),
  probe('awaits', 'Unrelated code', { kind: 'awaits' }, atMost('awaitHeld', 80), reported('awaitAfter')),
];

const soak: Load[] = [
  { cycles: 5_000_000, flows: 256 },
  { cycles: 1_000_000, flows: 1 },
].map(({ cycles, flows }) =>
  probe(
    `soak-${flows}`,
    `${count(cycles)} cycles in ${flowsOf(flows)}`,
    { kind: 'soak', cycles, flows },
    atMost('heapGrowth', 1024),
    atMost('keyGrowth', 256),
    reported('rate'),
  ),
);

export const SUITES: Suite[] = Object.entries({
  core,
  primitives,
  interfaces,
  conditions,
  node24,
  topologies,
  crowds,
  scale,
  soak,
}).map(([id, loads]) => ({ id, loads }));
