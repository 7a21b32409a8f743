import { LockLostError } from 'latchwork';
import { describe, expect } from 'vitest';
import { aborted, inNewFlow, sleep, within } from '../support/helpers.js';
import { LEASE, PROMPTLY, SHORT_LEASE, type Suite, failureOf, promptly } from './stage.js';

export function leases({ test, kind }: Suite) {
  describe('renewal', () => {
    test('keeps a hold for several leases', async ({ stage, b }) => {
      const a = stage.party({ watchdogTimeout: LEASE });
      const hold = await a.subject().lock();
      expect(await b.rival().tryLock({ waitTime: 2.2 * LEASE })).toBeNull();
      await hold.unlock();
      expect(a.losses).toEqual([]);
    });

    test('leaves a fixed lease alone, whose holder is told before anyone else gets in', async ({
      stage,
      b,
    }) => {
      const a = stage.party({ watchdogTimeout: SHORT_LEASE / 2 });
      const { signal } = await a.subject().lock({ leaseTime: SHORT_LEASE });
      let told = false;
      signal.addEventListener('abort', () => (told = true));
      await b.rival().lock({ waitTime: SHORT_LEASE + PROMPTLY });
      expect(told).toBe(true);
      expect(signal.reason).toBeInstanceOf(LockLostError);
    });

    test('stops at maxHoldTime', async ({ stage, b }) => {
      const a = stage.party({ watchdogTimeout: SHORT_LEASE });
      const { signal } = await a.subject().lock({ maxHoldTime: SHORT_LEASE });
      await b.rival().lock({ waitTime: 2 * SHORT_LEASE + PROMPTLY });
      expect(signal.reason).toBeInstanceOf(LockLostError);
    });

    test('extend lengthens a lease and never shortens it', async ({ a, b }) => {
      const hold = await a.subject().lock({ leaseTime: LEASE });
      await hold.extend('1m');
      await hold.extend(20);
      expect(await b.rival().tryLock({ waitTime: 1.2 * LEASE })).toBeNull();
      expect(hold.signal.aborted).toBe(false);
      await hold.unlock();
    });

    test('a lease counts from the grant, however long the wait', async ({ stage, a, b }) => {
      // Connected beforehand, since that could take much of the lease.
      const third = stage.party();
      await Promise.all(third.clients.map((client) => client.ping({ timeout: '10s' })));
      await b.rival().lock({ leaseTime: 1.2 * LEASE });
      const hold = await a.subject().lock({ leaseTime: LEASE });
      await stage.expectHeld(third);
      await hold.unlock();
    });

    if (kind.ownerless) return;

    test('never shortens an extended lease', async ({ stage }) => {
      const lock = stage.party({ watchdogTimeout: LEASE }).subject();
      await (await lock.lock()).extend('1m');
      await sleep(LEASE / 2);
      expect(await lock.remainTimeToLive()).toBeGreaterThan(30_000);
    });

    test('goes on through a nested hold with a short lease', async ({ stage, b }) => {
      const lock = stage.party({ watchdogTimeout: LEASE }).subject();
      const outer = await lock.lock();
      await (await lock.lock({ leaseTime: SHORT_LEASE })).unlock();
      expect(await b.rival().tryLock({ waitTime: 1.5 * LEASE })).toBeNull();
      await outer.unlock();
    });

    test('a nested hold does not shorten a fixed lease', async ({ a }) => {
      const lock = a.subject();
      await lock.lock({ leaseTime: '10m' });
      await lock.withLock({ leaseTime: '10s' }, () => lock.withLock(() => {}));
      expect(await lock.remainTimeToLive()).toBeGreaterThan(500_000);
    });
  });

  describe('loss', () => {
    test('a deleted lock is reported once, is not recreated, and can be held anew', async ({ stage, b }) => {
      const a = stage.party({ watchdogTimeout: LEASE });
      const { signal } = await inNewFlow(() => a.subject().lock());
      if (!kind.ownerless) await stage.expectStoredCount(1);
      await stage.erase();
      expect(await within(LEASE + PROMPTLY, aborted(signal))).toBeInstanceOf(LockLostError);
      await stage.expectNothingLeft();

      const again = await a.subject().lock();
      expect(await b.rival().tryLock({ waitTime: 1.3 * LEASE })).toBeNull();
      await again.unlock();
      expect(a.losses).toHaveLength(1);
    });

    for (const options of [{}, { leaseTime: '1h' }]) {
      test(`shows long before the next renewal, with ${JSON.stringify(options)}`, async ({ stage, a }) => {
        const { signal } = await a.subject().lock(options);
        await sleep(100).then(() => stage.erase());
        expect(await within(2000 + PROMPTLY, aborted(signal))).toBeInstanceOf(LockLostError);
      });
    }

    test('lets a waiter of the same client move on', async ({ stage }) => {
      const a = stage.party({ watchdogTimeout: LEASE });
      await inNewFlow(() => a.subject().lock());
      const waiter = a.rival().withLock(() => 'in');
      await sleep(100);
      await stage.erase();
      expect(await within(LEASE + PROMPTLY, waiter)).toBe('in');
    });

    test("fails withLock, unless the callback's own error comes first", async ({ a }) => {
      const error = new Error('from the callback');
      const outlive = (then) =>
        failureOf(
          a.subject().withLock({ leaseTime: SHORT_LEASE }, ({ signal }) => aborted(signal).then(then)),
        );
      expect(await outlive(() => 'too late')).toBeInstanceOf(LockLostError);
      expect(await outlive(() => Promise.reject(error))).toBe(error);
    });

    for (const client of ['another', 'its own'] as const) {
      for (const how of ['ran out', 'was deleted unnoticed'] as const) {
        // While the holder has not noticed, its own client's waiters rightly keep waiting.
        if (client === 'its own' && how !== 'ran out') continue;

        test(`a hold that ${how} cannot touch a successor in ${client} client`, async ({ stage, a, b }) => {
          const leaseTime = how === 'ran out' ? SHORT_LEASE : 60_000;
          const former = await inNewFlow(() => a.subject().lock({ leaseTime }));
          if (how !== 'ran out') await sleep(100).then(() => stage.erase());
          const heir = (client === 'another' ? b : a).rival();
          const successor = await heir.lock({ leaseTime: '1m' });

          await expect(former.extend('1h')).rejects.toThrow(LockLostError);
          await expect(promptly(former.unlock())).rejects.toThrow(LockLostError);
          await former.unlock();
          if (!kind.ownerless) expect(await heir.remainTimeToLive()).toBeLessThanOrEqual(60_000);
          await stage.expectHeld(stage.party());
          await successor.unlock();
        });
      }
    }

    test('a release is the first to notice, and spares the successor', async ({ stage, a, b }) => {
      const former = await a.subject().lock();
      await sleep(100).then(() => stage.erase());
      const successor = await b.rival().lock();
      await expect(former.unlock()).rejects.toThrow(LockLostError);
      await stage.expectHeld(stage.party());
      await successor.unlock();
    });
  });
}
