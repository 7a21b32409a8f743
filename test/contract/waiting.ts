import { getEventListeners } from 'node:events';
import { LockTimeoutError } from 'latchwork';
import { describe, expect } from 'vitest';
import { inNewFlow, sleep, staysPending, times, until, within } from '../support/helpers.js';
import { PROMPTLY, SHORT_LEASE, type Suite, failureOf, promptly } from './stage.js';

export function waiting({ test }: Suite) {
  describe('waiting', () => {
    test('a release wakes a waiter in another client', async ({ stage, a, b }) => {
      const hold = await a.rival().lock();
      const waiter = b.subject().lock();
      await stage.someoneWaits();
      expect(await staysPending(waiter, 50)).toBe(true);
      await hold.unlock();
      await (await promptly(waiter)).unlock();
      await stage.expectNothingLeft();
    });

    test('the end of a lease wakes a waiter, though nothing is published', async ({ a, b }) => {
      const hold = await a.rival().lock({ leaseTime: SHORT_LEASE });
      await within(SHORT_LEASE + PROMPTLY, b.subject().lock());
      expect(hold.signal.aborted).toBe(true);
    });

    test('the safety timer finds a lock that vanished in silence', async ({ stage, a, b }) => {
      await a.rival().lock({ leaseTime: '10m' });
      const waiter = b.subject().lock();
      await stage.someoneWaits();
      await sleep(100);
      await stage.erase();
      expect((await within(12_000, waiter)).signal.aborted).toBe(false);
    });

    for (const holder of ['another', 'the same'] as const) {
      test(`waitTime ends a wait for ${holder} client, no sooner, and leaves nothing`, async ({
        stage,
        a,
        b,
      }) => {
        const hold = await inNewFlow(() => (holder === 'another' ? b : a).rival().lock());
        const started = performance.now();
        const [error, tried] = await promptly(
          Promise.all([
            failureOf(a.subject().lock({ waitTime: 200 })),
            a.subject().tryLock({ waitTime: 200 }),
          ]),
        );
        expect(performance.now() - started).toBeGreaterThan(190);
        expect(error).toBeInstanceOf(LockTimeoutError);
        expect(tried).toBeNull();
        await expect(a.subject().withLock({ waitTime: 0 }, expect.unreachable)).rejects.toThrow(
          LockTimeoutError,
        );
        await hold.unlock();
        await stage.expectNothingLeft();
      });
    }

    test('a wait too long for a timer is still a wait', async ({ a, b }) => {
      const hold = await a.rival().lock({ leaseTime: 2 ** 31 });
      const waiters = [2 ** 31, Infinity].map((waitTime) => b.subject().withLock({ waitTime }, () => 'in'));
      expect(await staysPending(Promise.race(waiters))).toBe(true);
      expect(hold.signal.aborted).toBe(false);
      await hold.unlock();
      expect(await promptly(Promise.all(waiters))).toEqual(['in', 'in']);
    });

    test("a busy client yields to another client's waiter", async ({ stage, a, b }) => {
      let [rounds, served] = [0, false];
      const busy = times(4, async () => {
        while (!served) await a.subject().withLock(() => sleep(2).then(() => rounds++));
      });
      await until(() => rounds > 3);
      const hold = await b.rival().tryLock({ waitTime: 10_000 });
      served = true;
      await hold?.unlock();
      await busy;
      expect(hold).not.toBeNull();
      await stage.expectNothingLeft();
    });
  });

  describe('cancelling', () => {
    const reason = new Error('no longer wanted');

    test('a signal that has aborted takes nothing', async ({ stage, a }) => {
      const signal = AbortSignal.abort(reason);
      expect(await failureOf(a.subject().lock({ signal }))).toBe(reason);
      expect(await failureOf(a.subject().tryLock({ signal }))).toBe(reason);
      expect(await stage.everywhere((store) => store.keys(stage.name))).toEqual([]);
    });

    test('an abort ends a wait with its reason, and leaves nothing', async ({ stage, a, b }) => {
      const [hold, controller] = [await a.rival().lock(), new AbortController()];
      const waiter = failureOf(b.subject().lock({ signal: controller.signal }));
      await stage.someoneWaits();
      controller.abort(reason);
      expect(await promptly(waiter)).toBe(reason);
      await hold.unlock();
      await stage.expectNothingLeft();
    });

    test('a waiter that aborts as it is woken passes the wake-up on', async ({ stage, a, b }) => {
      const [hold, controller] = [await a.rival().lock(), new AbortController()];
      const first = failureOf(b.subject().withLock({ signal: controller.signal }, () => {}));
      await stage.someoneWaits();
      const second = b.subject().withLock(() => 'in');
      await hold.unlock();
      controller.abort(reason);
      expect(await promptly(second)).toBe('in');
      await first;
      await stage.expectNothingLeft();
    });

    test('a signal is let go once the call is over, and does not end the hold', async ({ stage, a, b }) => {
      const controller = new AbortController();
      const hold = await a.rival().lock({ signal: controller.signal });
      await b.subject().tryLock({ signal: controller.signal, waitTime: 20 });
      expect(getEventListeners(controller.signal, 'abort')).toEqual([]);
      controller.abort(reason);
      await stage.expectHeld(b);
      await hold.unlock();
    });
  });
}
