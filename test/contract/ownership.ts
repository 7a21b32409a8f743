import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { LockLostError, LockNotHeldError } from 'latchwork';
import { describe, expect } from 'vitest';
import {
  aborted,
  criticalSection,
  deferred,
  inNewFlow,
  sleep,
  staysPending,
  times,
} from '../support/helpers.js';
import { SHORT_LEASE, type Suite, failureOf, promptly } from './stage.js';

export function sharedObject({ test }: Suite) {
  describe('callers that share one object go one at a time', () => {
    test('started together', async ({ a }) => {
      const [lock, section] = [a.subject(), criticalSection()];
      await times(20, () => lock.withLock(() => section.visit(1)));
      expect(section).toMatchObject({ peak: 1, visits: 20 });
    });

    test('staggered', async ({ a }) => {
      const [lock, section] = [a.subject(), criticalSection()];
      await times(8, async (index) => {
        await sleep(index * 2);
        const hold = await lock.lock();
        await section.visit(4);
        await hold.unlock();
      });
      expect(section).toMatchObject({ peak: 1, visits: 8 });
    });

    test('from an HTTP handler, though a holder started the server', async ({ a }) => {
      const [lock, section] = [a.subject(), criticalSection()];
      const http = createServer((_, response) => {
        lock.withLock(() => section.visit()).finally(() => response.end());
      });
      const { requests } = await lock.withLock(async () => {
        await once(http.listen(0, '127.0.0.1'), 'listening');
        const url = `http://127.0.0.1:${(http.address() as AddressInfo).port}`;
        const requests = times(6, () => fetch(url));
        await once(http, 'request');
        await section.visit(20);
        return { requests };
      });
      await requests.finally(() => http.close().closeAllConnections());
      expect(section).toMatchObject({ peak: 1, visits: 7 });
    });
  });
}

export function reentry({ test, kind }: Suite) {
  describe('the holder re-enters', () => {
    test('after any awaits, and the stored count follows', async ({ stage, a, b }) => {
      const lock = a.subject();
      expect([lock.isHeldByCurrentThread(), lock.getHoldCount()]).toEqual([false, 0]);
      await lock.lock();
      await null;
      await sleep(1);
      await stage.expectStoredCount(1);
      await lock.lock({ waitTime: 0 });
      expect([lock.isHeldByCurrentThread(), lock.getHoldCount()]).toEqual([true, 2]);
      await stage.expectStoredCount(2);

      await lock.unlock();
      expect(lock.getHoldCount()).toBe(1);
      await stage.expectStoredCount(1);
      await stage.expectHeld(b);
      await lock.unlock();
      expect(lock.isHeldByCurrentThread()).toBe(false);
      await expect(lock.unlock()).rejects.toThrow(LockNotHeldError);
      await stage.expectFree(b);
    });

    test('through then, catch and finally', async ({ stage, a, b }) => {
      const lock = a.subject();
      await lock.lock().catch(expect.unreachable);
      await lock.lock({ waitTime: 0 }).finally(() => {});
      await lock.tryLock().then(() => expect(lock.getHoldCount()).toBe(3));
      expect(lock.getHoldCount()).toBe(3);
      for (let held = 3; held > 0; held--) await lock.unlock();
      await stage.expectFree(b);
    });

    test('through a new object, in a function that it calls', async ({ stage, a }) => {
      const nested = () => a.subject().withLock({ waitTime: 0 }, () => a.subject().getHoldCount());
      expect(await a.subject().withLock(nested)).toBe(2);
      await stage.expectNothingLeft();
    });

    test('and releases through a new object', async ({ stage, a, b }) => {
      await a.subject().lock();
      await a.subject().unlock();
      await stage.expectFree(b);
    });

    test('while others wait', async ({ stage, a, b }) => {
      const hold = await a.subject().lock();
      const waiters = [a, b].map((party) => inNewFlow(() => party.rival().withLock(() => 'in')));
      await stage.someoneWaits();
      expect(await a.subject().withLock({ waitTime: 0 }, () => a.subject().getHoldCount())).toBe(2);
      await hold.unlock();
      expect(await promptly(Promise.all(waiters))).toEqual(['in', 'in']);
    });

    test('and the lock is held until every hold has ended, in any order', async ({ stage, a, b }) => {
      const outer = await a.subject().lock();
      const inner = await a.subject().lock();
      await outer.unlock();
      await outer.unlock();
      await stage.expectHeld(b);
      await inner.unlock();
      await stage.expectFree(b);
    });

    if (kind.rival) return;

    test('one parallel branch at a time', async ({ stage, a }) => {
      const section = criticalSection();
      const branch = () => a.subject().withLock(() => a.subject().withLock(() => section.visit()));
      await a.subject().withLock(() => times(5, branch));
      expect(section).toMatchObject({ peak: 1, visits: 5 });
      await stage.expectNothingLeft();
    });

    test('and its parallel branches take another lock one at a time', async ({ stage, a }) => {
      const [other, section] = [a.subject({}, `${stage.name}-other`), criticalSection()];
      await a.subject().withLock(() => times(5, () => other.withLock(() => section.visit())));
      expect(section).toMatchObject({ peak: 1, visits: 5 });
    });

    test('unless the lock or the client has reentrant: false', async ({ stage, a, b }) => {
      for (const lock of [a.subject({ reentrant: false }), stage.party({ reentrant: false }).subject()]) {
        const first = await lock.lock();
        expect(await lock.tryLock()).toBeNull();
        const second = lock.withLock(() => 'in');
        expect(await staysPending(second, 30)).toBe(true);
        await first.unlock();
        expect(await promptly(second)).toBe('in');
      }
      await stage.expectFree(b);
    });
  });
}

export function strangers({ test, kind }: Suite) {
  describe('another flow is not the holder', () => {
    const starters = {
      'a timer that the holder set': (_, fn) => new Promise((resolve) => setTimeout(() => resolve(fn()))),
      'a tick that the holder queued': (_, fn) => new Promise((done) => process.nextTick(() => done(fn()))),
      'client.detach': (client, fn) => client.detach(fn),
    };
    for (const [title, startFlow] of Object.entries(starters)) {
      test(title, async ({ a }) => {
        const hold = await a.subject().lock();
        expect(await startFlow(a.client, () => a.subject().isHeldByCurrentThread())).toBe(false);
        const waiter = startFlow(a.client, () => a.rival().withLock(() => 'in'));
        expect(await staysPending(waiter, 30)).toBe(true);
        await hold.unlock();
        expect(await promptly(waiter)).toBe('in');
      });
    }

    test('the caller of a function that holds', async ({ stage, a }) => {
      const [entered, finish] = [deferred(), deferred()];
      const call = (async () => {
        await a.subject().lock();
        entered.resolve();
        await finish.promise;
        await a.subject().unlock();
      })();
      await entered.promise;
      expect(a.subject().isHeldByCurrentThread()).toBe(false);
      await stage.expectHeld(a);
      finish.resolve();
      await call;
      await stage.expectFree(a);
    });

    // A reader's call for its rival is an upgrade, which is refused.
    if (!kind.rival) {
      test('a call that the holder does not await', async ({ a }) => {
        const hold = await a.subject().lock();
        const call = (async () => await a.rival().withLock(() => 'in'))();
        let entered = false;
        inNewFlow(() => call.then(() => (entered = true)));
        await sleep(30);
        expect(entered).toBe(false);
        await hold.unlock();
        expect(await promptly(call)).toBe('in');
      });
    }

    test('a branch that outlives the hold', async ({ stage, a, b }) => {
      const resume = deferred();
      const { branch } = await a.subject().withLock(() => ({
        branch: resume.promise.then(() => a.subject().tryLock()),
      }));
      await b.rival().lock();
      resume.resolve();
      expect(await branch).toBeNull();
      await stage.expectStoredCount(1);
    });

    const indirectly = {
      'a helper that has returned': async (lock) => await lock.lock(),
      'Promise.all': async (lock) => (await Promise.all([lock.lock()]))[0],
      'Promise.race': (lock) => Promise.race([lock.lock()]),
    };
    for (const [title, take] of Object.entries(indirectly)) {
      test(`the caller of ${title}, which can still use the hold`, async ({ stage, a, b }) => {
        const lock = a.subject();
        const hold = await take(lock);
        expect(lock.isHeldByCurrentThread()).toBe(false);
        await stage.expectHeld(a);
        expect(await hold.run(() => lock.withLock({ waitTime: 0 }, () => lock.getHoldCount()))).toBe(2);
        await expect(lock.unlock()).rejects.toThrow(LockNotHeldError);
        await hold.run(() => lock.unlock());
        await stage.expectFree(b);
      });
    }

    test('a timer, which can unlock only through the hold', async ({ stage, a, b }) => {
      const lock = a.subject();
      const hold = await lock.lock();
      await expect(inNewFlow(() => lock.unlock())).rejects.toThrow(LockNotHeldError);
      await stage.expectHeld(b);
      await inNewFlow(() => hold.unlock());
      expect(lock.isHeldByCurrentThread()).toBe(false);
      await stage.expectFree(b);
    });

    for (const object of kind.rival ? ['its own'] : ['its own', 'a shared']) {
      test(`one that unlocks after a failed tryLock, on ${object} object`, async ({ stage, a, b }) => {
        const held = a.rival();
        const hold = await inNewFlow(() => held.lock());
        const lock = object === 'a shared' ? held : a.subject();
        expect(await lock.tryLock()).toBeNull();
        await expect(lock.unlock()).rejects.toThrow(LockNotHeldError);
        expect(hold.signal.aborted).toBe(false);
        await stage.expectHeld(b);
        await hold.unlock();
      });
    }
  });
}

export function formerHolders({ test, kind }: Suite) {
  describe('a former holder', () => {
    for (const call of ['unlock', 'lock', 'tryLock'] as const) {
      test(`learns of its loss from ${call}(), and the successor is untouched`, async ({ stage, a, b }) => {
        const lock = a.subject();
        await lock.lock();
        await stage.expectStoredCount(1);
        expect(await b.subject().forceUnlock()).toBe(true);
        const successor = await b.rival().lock();
        await expect(lock[call]()).rejects.toThrow(LockLostError);
        expect(lock.isHeldByCurrentThread()).toBe(false);
        await stage.expectStoredCount(1);
        await successor.unlock();
      });
    }

    test('that has been told still cannot re-enter or unlock', async ({ stage }) => {
      const lock = stage.party({ watchdogTimeout: SHORT_LEASE }).subject();
      const hold = await lock.lock();
      await stage.erase();
      await aborted(hold.signal);
      expect(lock.getHoldCount()).toBe(0);
      await expect(lock.lock()).rejects.toThrow(LockLostError);
      await expect(lock.unlock()).rejects.toThrow(LockLostError);
    });

    test('whose fixed lease ran out locks afresh', async ({ stage, a, b }) => {
      const lock = a.subject();
      const first = await lock.lock({ leaseTime: SHORT_LEASE });
      await aborted(first.signal);
      expect(lock.isHeldByCurrentThread()).toBe(false);
      await lock.lock();
      expect(lock.getHoldCount()).toBe(1);
      await lock.unlock();
      await stage.expectFree(b);
    });

    if (kind.rival) return;

    test('cannot release a successor that shares its object', async ({ stage, a, b }) => {
      const lock = a.subject();
      await lock.lock({ leaseTime: SHORT_LEASE });
      const successor = await inNewFlow(() => lock.lock());
      expect(await failureOf(lock.unlock())).toBeInstanceOf(LockLostError);
      expect(await failureOf(inNewFlow(() => lock.unlock()))).toBeInstanceOf(LockNotHeldError);
      await stage.expectHeld(b);
      await successor.unlock();
    });
  });
}
