// A latch's ids and failures, permits that are taken together, and semaphores that are resized or expire.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from 'latchwork';
import { NAMES, PERMITS, PLENTY, ROUND_PREFIX } from '../objects.js';
import type { Flow } from './flow.js';

type Workload = (flow: Flow, tools: { client: Client }) => Promise<boolean>;

/** Much shorter than a lease, so that only the holders keep the semaphore. */
const IDLE_TIME = 100;

/** A round of three in which one id comes twice. It ends by the last id or by a failure, and its waiter must agree. */
const latchRound: Workload = (flow, { client }) => {
  const name = ROUND_PREFIX + randomUUID();
  const latch = client.getCountDownLatch(name);
  const fails = flow.random.percent(30);
  return flow.call({ operation: 'round', names: [name] }, async () => {
    await latch.trySetCount(3, { expiresIn: '1h' });
    for (const id of ['a', 'b', 'a']) await latch.countDown(id);
    const count = await latch.getCount();
    const abandoned = new AbortController();
    const waiter = latch.await({ signal: abandoned.signal });
    waiter.catch(() => {});
    try {
      if (fails) await latch.fail('on purpose');
      await latch.countDown('c');
      const opened = await waiter.catch((error: { code?: string }) => {
        if (error.code === 'LATCH_BROKEN') return false;
        throw error;
      });
      flow.note({ round: { count, fails, opened } });
    } finally {
      abandoned.abort();
    }
  });
};

const severalPermits: Workload = async (flow, { client }) => {
  const semaphore = client.getPermitExpirableSemaphore(NAMES.expirable, { permits: PERMITS });
  await sleep(flow.random.between(0, 1000));
  return await flow.call({ operation: 'permits', names: [NAMES.expirable], share: 1 }, async () => {
    const permits = await semaphore.acquire(PERMITS, { leaseTime: 1000 });
    try {
      // A false means that the permit has been lost, which its signal tells.
      for (const { id } of permits) await semaphore.updateLeaseTime(id, 2000);
      await flow.work(AbortSignal.any(permits.map(({ signal }) => signal)));
    } finally {
      await Promise.all(permits.map((permit) => permit.release()));
    }
  });
};

/** Setting the total that a semaphore has already must change nothing, whatever is out. */
const sameTotal: Workload = (flow, { client }) => {
  const [semaphore, total] = flow.random.pick([
    [client.getSemaphore(NAMES.leased), PERMITS],
    [client.getPermitExpirableSemaphore(NAMES.expirable), PERMITS],
    [client.getSemaphore(NAMES.counted), PLENTY],
  ] as const);
  return flow.call({ operation: 'setPermits', names: [semaphore.name] }, () => semaphore.setPermits(total));
};

const idleSemaphore: Workload = (flow, { client }) =>
  flow.call({ operation: 'withPermit', names: [NAMES.idle], share: 1 / PERMITS }, () =>
    client
      .getSemaphore(NAMES.idle, { permits: PERMITS, expiresIn: IDLE_TIME })
      .withPermit(({ signal }) => flow.work(signal)),
  );

export const SYNCHRONIZERS: Workload[] = [latchRound, severalPermits, sameTotal, idleSemaphore];
