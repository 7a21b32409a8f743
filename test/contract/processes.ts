import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ClientClosedError } from 'latchwork';
import { describe, expect } from 'vitest';
import { deferred, inNewFlow, sleep, staysPending, times, within } from '../support/helpers.js';
import { LEASE, PROMPTLY, type Suite, failureOf, promptly } from './stage.js';

const HOUR = 3_600_000;
const CLEAN_EXIT = { code: 0, signal: null };

export function processes({ test }: Suite) {
  describe('separate processes', () => {
    test('lose no update, with clocks two hours apart, and exit by themselves', async ({
      stage,
      onTestFinished,
    }) => {
      const directory = await mkdtemp(join(tmpdir(), 'latchwork-counter-'));
      onTestFinished(() => rm(directory, { recursive: true }));
      const counterFile = join(directory, 'counter');
      await writeFile(counterFile, '0');

      const workers = [-HOUR, HOUR].map((clockSkew) => stage.worker('count', {}, { counterFile, clockSkew }));
      for (const worker of workers) await worker.said('ready');
      for (const worker of workers) worker.send('go');
      for (const worker of workers) expect(await worker.exited, worker.output).toEqual(CLEAN_EXIT);
      expect(await readFile(counterFile, 'utf8')).toBe('30');
      await stage.expectNothingLeft();
    });

    test('a killed holder is replaced once its lease ends, whatever its clock said', async ({ stage, b }) => {
      const holder = stage.worker('hold', { watchdogTimeout: LEASE }, { clockSkew: HOUR });
      await holder.said('held');
      const waiter = b.rival().lock();
      expect(await staysPending(waiter, LEASE / 2)).toBe(true);
      await holder.kill();
      await (await within(LEASE + PROMPTLY, waiter)).unlock();
      await stage.expectNothingLeft();
    });

    test('a holder paused past its lease is told once, and does not retake the lock', async ({
      stage,
      b,
    }) => {
      const holder = stage.worker('hold', { watchdogTimeout: LEASE });
      await holder.said('held');
      holder.pause();
      await b.rival().withLock({ waitTime: LEASE + PROMPTLY }, () => {});
      holder.resume();
      await holder.said('aborted LOCK_LOST');
      await stage.expectFree(b);
      holder.send('go');
      await holder.said('unlock LOCK_LOST');
      expect(await holder.exited).toEqual(CLEAN_EXIT);
      // Nobody there listens for `lost`, so it becomes a process warning.
      expect(holder.output.match(/^\(node:\d+\).*/gm)).toEqual([expect.stringContaining(stage.name)]);
      await stage.expectNothingLeft();
    });

    test('a holder that blocks its event loop past its lease fails withLock', async ({ stage, b }) => {
      const holder = stage.worker('stall', { watchdogTimeout: 1000 }, { stallFor: 1100 });
      await holder.said('held');
      const successor = await b.rival().lock();
      expect(await holder.next()).toBe('withLock LOCK_LOST');
      await successor.unlock();
    });
  });
}

export function closing({ test, kind }: Suite, hasProxy: boolean) {
  describe('close', () => {
    test('rejects waiters and newcomers, and lets a holder finish', async ({ stage, a, b }) => {
      const [entered, finish] = [deferred(), deferred()];
      const work = a.subject().withLock(async ({ signal }) => {
        entered.resolve();
        await finish.promise;
        if (!kind.ownerless) await a.subject().withLock(() => {});
        return signal.aborted;
      });
      await entered.promise;
      const waiters = times(3, () => inNewFlow(() => failureOf(a.rival().lock())));
      await sleep(20);

      const closed = a.close({ grace: '1m' });
      for (const error of await promptly(waiters)) expect(error).toBeInstanceOf(ClientClosedError);
      await expect(a.subject({}, `${stage.name}-new`).tryLock()).rejects.toThrow(ClientClosedError);
      expect(await staysPending(closed, 50)).toBe(true);
      finish.resolve();
      expect(await work).toBe(false);
      await promptly(closed);
      await stage.expectFree(b);
      await stage.expectNothingLeft();
    });

    test("lets a holder's calls of every kind go on, pending or new", async ({ stage, a, b }) => {
      const [entered, began] = [deferred(), deferred()];
      const busy = await inNewFlow(() => b.subject({}, `${stage.name}-busy`).lock());
      const work = a.subject().withLock(async () => {
        const pending = (kind.rival ?? kind.make)(a.clients, `${stage.name}-busy`).withLock(() => 'pending');
        entered.resolve();
        await began.promise;
        const permit = a.client.getSemaphore(`${stage.name}-pool`, { permits: 1 }).withPermit(() => 'permit');
        const run = await a.client.runOnce(`${stage.name}-job`, { within: '1s' }, () => 'run');
        return [
          await pending,
          await permit,
          run.value,
          await a.subject({}, `${stage.name}-new`).withLock(() => 'new'),
        ];
      });
      await entered.promise;
      const closed = a.close({ grace: '1m' });
      began.resolve();
      await busy.unlock();
      expect(await promptly(work)).toEqual(['pending', 'permit', 'run', 'new']);
      await promptly(closed);
    });

    test("rejects a holder's wait when the grace ends", async ({ stage, a, b }) => {
      await inNewFlow(() => b.rival().lock());
      const entered = deferred();
      const work = a
        .subject({}, `${stage.name}-outer`)
        .withLock(() => (entered.resolve(), a.subject().lock()));
      const failure = failureOf(work);
      await entered.promise;
      await a.close({ grace: 50 });
      expect(await promptly(failure)).toBeInstanceOf(ClientClosedError);
    });

    test('tells a holder that outstays the grace, and leaves its lease to run out', async ({ stage, b }) => {
      const a = stage.party({ watchdogTimeout: 2 * LEASE });
      const { signal } = await a.subject().lock();
      await a.close({ grace: 20 });
      expect(signal.aborted).toBe(true);
      await stage.expectHeld(b);
      await b.rival().lock({ waitTime: 2 * LEASE + PROMPTLY });
    });

    test('gives back a grant that was on its way', async ({ stage, a, b }) => {
      await a.subject().withLock(() => {});
      const call = failureOf(a.subject().withLock(() => {}));
      await new Promise(setImmediate);
      await a.close();
      await call;
      await stage.expectFree(b);
    });

    for (const redis of hasProxy ? ['up', 'down'] : ['up']) {
      test(`lets a process with a holder and waiters exit, with Redis ${redis}`, async ({ stage }) => {
        const proxied = redis === 'down' ? await stage.proxied() : undefined;
        const worker = stage.worker('closeWhileBusy', {}, proxied && { addresses: proxied.urls });
        await worker.said('held');
        proxied?.links((link) => link.cut());
        worker.send('go');
        expect([await worker.next(), await worker.next()]).toEqual([
          'holder LOCK_LOST',
          'waiters CLIENT_CLOSED',
        ]);
        expect(await promptly(worker.exited), worker.output).toEqual(CLEAN_EXIT);
      });
    }
  });
}
