// What workers do with each primitive.
import { setTimeout as sleep } from 'node:timers/promises';
import type { RLock, createClient } from 'latchwork';
import { now } from '../history.js';
import { NAMES, PERMITS, PLENTY } from '../objects.js';
import type { FencedResource } from '../resource.js';
import { campaign } from './election.js';
import type { Flow } from './flow.js';
import { takeAtRate } from './rate-limiter.js';
import { SYNCHRONIZERS } from './synchronizers.js';
import { singleFlight } from './single-flight.js';
import { transferOrAdopt } from './transfer.js';

type Client = ReturnType<typeof createClient>;

export interface Tools {
  client: Client;
  /** Clients of independent servers, for RedLock. */
  voters: Client[];
  resource: FencedResource;
  isFinishing(): boolean;
}

/** Makes one call, or a few in a row, and tells whether all succeeded. */
export type Workload = (flow: Flow, tools: Tools) => Promise<boolean>;

/** Any number of readers add up to less than one writer. */
const READER_SHARE = 2 ** -10;
const SECOND = 1000;

function anyOptions(flow: Flow): { waitTime?: number; leaseTime?: number } {
  const { random } = flow;
  const options = {
    ...(random.percent(30) && { waitTime: random.between(0, 1500) }),
    ...(random.percent(15) && { leaseTime: random.between(300, 3000) }),
  };
  flow.note({ waitTime: options.waitTime });
  return options;
}

/** Holds `lock` once, through one of its interfaces, re-entering now and then. */
function hold(flow: Flow, operation: string, names: string[], lock: RLock, share = 1): Promise<boolean> {
  return flow.call({ operation, names, share }, async () => {
    if (flow.random.percent(70)) {
      return lock.withLock(anyOptions(flow), async ({ signal }) => {
        // Re-entry comes first: the outer hold has to outlast the inner one's release.
        if (flow.random.percent(15)) await lock.withLock(() => {});
        await flow.work(signal);
      });
    }
    const held = await lock.tryLock(anyOptions(flow));
    if (!held) return false;
    await flow.work(held.signal);
    await held.unlock();
  });
}

const plainLock: Workload = (flow, { client }) => {
  const name = flow.random.pick(NAMES.locks.slice(0, 2));
  return hold(flow, 'lock', [name], client.getLock(name));
};

const multiLock: Workload = (flow, { client }) => {
  const names = [...new Set([1, 2, 3].map(() => flow.random.pick(NAMES.locks)))];
  return hold(flow, 'multi', names, client.getMultiLock(...names));
};

const redLock: Workload = (flow, { client, voters }) =>
  hold(flow, 'red', [NAMES.red], client.getRedLock(...voters.map((voter) => voter.getLock(NAMES.red))));

const readLock: Workload = (flow, { client }) =>
  hold(flow, 'read', [NAMES.readWrite], client.getReadWriteLock(NAMES.readWrite).readLock(), READER_SHARE);

const writeLock: Workload = (flow, { client }) =>
  hold(flow, 'write', [NAMES.readWrite], client.getReadWriteLock(NAMES.readWrite).writeLock());

const fairLock: Workload = (flow, { client }) =>
  flow.call({ operation: 'fair', names: [NAMES.fair] }, () => {
    const lock = client.getFairLock(NAMES.fair);
    return lock.withLock(async ({ signal }) => {
      await flow.work(signal);
      const from = now();
      const pids = (await lock.inspect())?.queue.map(({ pid }) => pid) ?? [];
      if (pids.length > 1) flow.note({ queue: { pids, from, to: now() } });
    });
  });

const fencedLock: Workload = (flow, { client, resource }) =>
  flow.call({ operation: 'fenced', names: [NAMES.fenced] }, () =>
    client
      .getFencedLock(NAMES.fenced)
      .withLock(anyOptions(flow), ({ signal, token }) =>
        resource.increment(token, () => flow.work(signal, { token })),
      ),
  );

const leasedPermits: Workload = (flow, { client }) => {
  const permits = flow.random.percent(20) ? PERMITS : 1;
  return flow.call({ operation: 'withPermit', names: [NAMES.leased], share: permits / PERMITS }, () =>
    client
      .getSemaphore(NAMES.leased, { permits: PERMITS })
      .withPermit({ permits, ...anyOptions(flow) }, ({ signal }) => flow.work(signal)),
  );
};

const expirablePermit: Workload = (flow, { client }) =>
  flow.call({ operation: 'permit', names: [NAMES.expirable], share: 1 / PERMITS }, () =>
    client
      .getPermitExpirableSemaphore(NAMES.expirable, { permits: PERMITS })
      .withPermit(anyOptions(flow), ({ signal }) => flow.work(signal)),
  );

const countedPermits: Workload = async (flow, { client }) => {
  const semaphore = client.getSemaphore(NAMES.counted, { permits: PLENTY });
  const names = [NAMES.counted];
  return (
    (await flow.call({ operation: 'acquire', names, delta: -1 }, () => semaphore.acquire())) &&
    flow.call({ operation: 'release', names, delta: 1 }, () => semaphore.release())
  );
};

const countDown: Workload = (flow, { client }) =>
  flow.call({ operation: 'countDown', names: [NAMES.tally], delta: -1 }, async () => {
    await client.getCountDownLatch(NAMES.tally).countDown();
  });

const awaitGate: Workload = (flow, { client }) =>
  flow.call({ operation: 'await', names: [NAMES.gate] }, () => client.getCountDownLatch(NAMES.gate).await());

const runOnce: Workload = (flow, { client }) =>
  flow.call({ operation: 'runOnce', names: [NAMES.job] }, async () => {
    const tick = Math.floor(Date.now() / SECOND) * SECOND;
    return (await client.runOnce(NAMES.job, { tick }, ({ signal }) => flow.work(signal, { token: tick })))
      .ran;
  });

/** Like a cron job: every worker calls at the turn of the second, and one of them has to run it. */
const scheduledRun: Workload = async (flow, { client }) => {
  const tick = Math.ceil(Date.now() / SECOND) * SECOND;
  await sleep(tick - Date.now());
  const name = NAMES.ticks[(tick / SECOND) % NAMES.ticks.length]!;
  return flow.call({ operation: 'runOnce', names: [name], dueTick: tick }, async () => {
    const job = ({ signal }: { signal: AbortSignal }): Promise<void> =>
      flow.work(signal, { token: tick, length: 1 });
    return (await client.runOnce(name, { tick }, job)).ran;
  });
};

const KEPT_LOCKS: ((client: Client, name: string) => RLock)[] = [
  (client, name) => client.getLock(name),
  (client, name) => client.getFairLock(name),
  (client, name) => client.getFencedLock(name),
  (client, name) => client.getReadWriteLock(name).writeLock(),
];

const tryKeptLock: Workload = (flow, { client }) => {
  const index = flow.random.between(0, KEPT_LOCKS.length - 1);
  const name = NAMES.kept[index]!;
  return flow.call({ operation: 'tryLock', names: [name] }, async () => {
    const held = await KEPT_LOCKS[index]!(client, name).tryLock();
    if (!held) return false;
    await flow.work(held.signal, { length: 1 });
    await held.unlock();
  });
};

/** For the worker on default settings: it holds one lock of each kind until it is lost or the run ends. */
export const KEEPING: Workload[] = NAMES.kept.map(
  (name, index) =>
    (flow, { client, isFinishing }) =>
      flow.call({ operation: 'keep', names: [name], hasDefaultLease: true }, () =>
        KEPT_LOCKS[index]!(client, name).withLock(({ signal }) =>
          flow.work(signal, { length: Infinity, isOver: isFinishing }),
        ),
      ),
);

/** Each of the other workers runs one flow for each entry. Two on one name also meet in the client's own queue. */
export const WORKLOADS: Workload[] = [
  plainLock,
  plainLock,
  multiLock,
  redLock,
  readLock,
  readLock,
  writeLock,
  fairLock,
  fencedLock,
  leasedPermits,
  expirablePermit,
  countedPermits,
  countDown,
  awaitGate,
  runOnce,
  scheduledRun,
  tryKeptLock,
];

/** Release 0.1.0, on which the workers can also run, lacks these. */
export const NEWER_WORKLOADS: Workload[] = [
  ...SYNCHRONIZERS,
  singleFlight,
  singleFlight,
  transferOrAdopt,
  campaign,
  takeAtRate,
];
