import { DistributedLock, RejectDuplicates } from 'latchwork';
import { openClients } from '../probes/clients.js';
import { runProbe } from '../probes/index.js';
import { LATCH_COUNT, RATE_LIMIT } from '../protocol.js';
import {
  type Body,
  type Cycle,
  LEASE,
  acquireAndRelease,
  lockAndUnlock,
  members,
} from '../worker/library.js';
import { serve } from '../worker/serve.js';

async function resultOf(body: Body): Promise<object> {
  await body();
  return { id: 7, status: 'paid' };
}

await serve(({ endpoint }) => {
  const clients = openClients(endpoint);
  const [client] = clients;
  const decorated = { client, name: (name: string): string => name };

  class Service {
    @DistributedLock(decorated)
    async locked(_name: string, body: Body): Promise<unknown> {
      return body();
    }

    @RejectDuplicates(decorated)
    async deduplicated(_name: string, body: Body): Promise<unknown> {
      return body();
    }
  }
  const service = new Service();

  const lock = lockAndUnlock((name) => client.getLock(name));
  const lockWith =
    (options: { leaseTime?: number; waitTime?: number; signal?: AbortSignal }): Cycle =>
    async (name, body) => {
      const hold = await client.getLock(name).lock(options);
      await body();
      await hold.unlock();
    };

  return {
    cycles: {
      lock,
      fair: lockAndUnlock((name) => client.getFairLock(name)),
      fenced: lockAndUnlock((name) => client.getFencedLock(name)),
      read: lockAndUnlock((name) => client.getReadWriteLock(name).readLock()),
      write: lockAndUnlock((name) => client.getReadWriteLock(name).writeLock()),
      multi: lockAndUnlock((name) => client.getMultiLock(...members(name))),
      red: lockAndUnlock((name) => client.getRedLock(...clients.map((member) => member.getLock(name)))),
      semaphore: acquireAndRelease((name) => client.getSemaphore(name)),
      withPermit: (name, body) => client.getSemaphore(name).withPermit(body),
      async permit(name, body) {
        const permit = await client.getPermitExpirableSemaphore(name).acquire();
        await body();
        await permit.release();
      },
      async latch(name) {
        const latch = client.getCountDownLatch(name);
        await latch.trySetCount(1);
        await latch.countDown();
      },
      countDown: (name) => client.getCountDownLatch(name).countDown(),
      consume: (name) => client.getRateLimiter(name, RATE_LIMIT).consume(),
      runOnce: (name, body) => client.runOnce(name, { within: 10 }, body),
      singleFlight: (name, body) => client.singleFlight(name, () => resultOf(body)),
      keptFlight: (name, body) =>
        client.singleFlight(name, { keepFor: '1s', fingerprint: name }, () => resultOf(body)),

      async tryLock(name, body) {
        const hold = await client.getLock(name).tryLock();
        await body();
        await hold!.unlock();
      },
      withLock: (name, body) => client.getLock(name).withLock(body),
      async awaitUsing(name, body) {
        // eslint-disable-next-line @typescript-eslint/no-unused-vars -- its disposal is what is measured
        await using hold = await client.getLock(name).lock();
        await body();
      },
      reentry: (name, body, permits) => lock(name, () => lock(name, body, permits), permits),
      DistributedLock: (name, body) => service.locked(name, body),
      RejectDuplicates: (name, body) => service.deduplicated(name, body),
      leaseTime: lockWith({ leaseTime: LEASE }),
      waitTime: lockWith({ waitTime: LEASE }),
      signal: lockWith({ signal: new AbortController().signal }),
      none: async (_name, body) => body(),
    },
    setUp: {
      semaphore: (name, permits) => client.getSemaphore(name).trySetPermits(permits),
      withPermit: (name, permits) => client.getSemaphore(name).trySetPermits(permits),
      permit: (name, permits) => client.getPermitExpirableSemaphore(name).trySetPermits(permits),
      countDown: (name) => client.getCountDownLatch(name).trySetCount(LATCH_COUNT),
    },
  };
}, runProbe);
