import { KeyConflictError, LockLostError } from 'latchwork';
import { describe, expect } from 'vitest';
import { hostname } from 'node:os';
import { criticalSection, times } from '../support/helpers.js';
import { type Suite, failureOf, promptly } from './stage.js';

export function basics({ test, kind }: Suite) {
  describe('holding', () => {
    test('excludes another client until released, and leaves nothing', async ({ stage, a, b }) => {
      const hold = await a.subject().lock();
      await stage.expectHeld(b);
      await hold.unlock();
      await stage.expectFree(b);
      await stage.expectNothingLeft();
      expect([a.losses, a.warnings, b.warnings]).toEqual([[], [], []]);
    });

    test('excludes many flows of several clients', async ({ stage, a, b }) => {
      const [parties, section] = [[a, b, stage.party()], criticalSection()];
      await times(30, (index) => parties[index % 3].rival().withLock(() => section.visit(1)));
      expect(section).toMatchObject({ peak: 1, visits: 30 });
      await stage.expectNothingLeft();
    });

    test("withLock gives its callback's result or very error, and always releases", async ({
      stage,
      a,
      b,
    }) => {
      const error = new Error('from the callback');
      const fail = () => {
        throw error;
      };
      expect(await a.subject().withLock(({ signal }) => signal.aborted)).toBe(false);
      expect(await failureOf(a.subject().withLock(fail))).toBe(error);
      expect(await failureOf(a.subject().withLock({ waitTime: '3s' }, async () => fail()))).toBe(error);
      await stage.expectFree(b);
    });

    test('a hold is disposable, and a second release does nothing', async ({ stage, a, b }) => {
      const hold = await a.subject().lock();
      await hold[Symbol.asyncDispose]();
      const successor = await b.rival().lock();
      await hold.unlock();
      await stage.expectHeld(a);
      await successor.unlock();
    });

    test('any name works', async ({ stage, a, b }) => {
      for (const name of ['{tag}:', 'a{b', 'a}b', '{}', ' 锁 🔒\n%s*'].map((odd) => odd + stage.name)) {
        const hold = await a.subject({}, name).lock();
        const rival = (kind.rival ?? kind.make)(b.clients, name);
        expect(await rival.tryLock()).toBeNull();
        const waiter = rival.withLock(() => name);
        await hold.unlock();
        expect(await promptly(waiter)).toBe(name);
      }
    });

    test('keyPrefix keeps equal names apart, and a release wakes within it', async ({ stage, a }) => {
      const [holder, waiter] = [stage.party({ keyPrefix: 'app:' }), stage.party({ keyPrefix: 'app:' })];
      const hold = await holder.rival().lock();
      await stage.expectFree(a);
      const waiting = waiter.subject().lock();
      await stage.someoneWaits();
      await hold.unlock();
      await (await promptly(waiting)).unlock();
    });

    const foreignData = {
      'a string': (redis, key) => redis.set(key, 'precious'),
      'a list': (redis, key) => redis.rpush(key, 'precious'),
      'a hash of counts with no expiry': (redis, key) => redis.hset(key, 'visits', 1),
      'a hash of text': (redis, key) => redis.multi().hset(key, 'user', 'x').expire(key, 9000).exec(),
    };
    for (const [title, write] of Object.entries(foreignData)) {
      test(`refuses, and leaves alone, ${title} under its name`, async ({ stage, a }) => {
        const key = stage.hashes.at(-1)!;
        const snapshot = () =>
          stage.everywhere(async ({ redis }) => [
            // Not DUMP, which the server of `latchwork/testing` lacks.
            await redis
              .pipeline()
              .get(key)
              .lrange(key, 0, -1)
              .hgetall(key)
              .exec()
              .then((replies) => replies.map(([, value]) => value)),
            Math.ceil((await redis.ttl(key)) / 1000),
          ]);
        await stage.everywhere(({ redis }) => write(redis, key));
        const before = await snapshot();
        await expect(a.subject().lock()).rejects.toThrow(KeyConflictError);
        await expect(a.subject().tryLock()).rejects.toThrow(KeyConflictError);
        if (!kind.ownerless) await expect(a.subject().forceUnlock()).rejects.toThrow(KeyConflictError);
        expect(await snapshot()).toEqual(before);
        await stage.everywhere(({ redis }) => redis.del(key));
        await stage.expectNothingLeft();
      });
    }

    test('a release spares data that has replaced the lock', async ({ stage, a }) => {
      const hold = await a.subject().lock();
      if (!kind.ownerless) await stage.expectStoredCount(1);
      await stage.erase();
      await stage.everywhere(({ redis }) => redis.set(stage.hashes[0], 'precious'));
      expect(await failureOf(hold.unlock())).toSatisfy(
        (error) => error instanceof LockLostError || error instanceof KeyConflictError,
      );
      for (const { redis } of stage.stores) {
        expect([await redis.get(stage.hashes[0]), await redis.pttl(stage.hashes[0])]).toEqual([
          'precious',
          -1,
        ]);
      }
    });

    test('rejects bad options before it writes anything', async ({ stage, a }) => {
      for (const options of [{ leaseTime: 0 }, { leaseTime: NaN }, { waitTime: -1 }, { lease: 1000 }]) {
        const error = await failureOf((async () => a.subject().lock(options))());
        expect(error).toSatisfy((error) => error instanceof TypeError || error instanceof RangeError);
      }
      expect(await stage.everywhere((store) => store.keys(stage.name))).toEqual([]);
    });

    if (kind.ownerless) return;

    test('anyone can see who holds, and force the lock open', async ({ stage, a, b }) => {
      const seen = b.subject();
      const state = async () => [await seen.isLocked(), await seen.remainTimeToLive(), await seen.inspect()];
      expect(await state()).toEqual([false, -2, null]);
      expect(await seen.forceUnlock()).toBe(false);

      await a.subject().lock({ leaseTime: '1m' });
      await stage.expectStoredCount(1);
      const ttl = expect.toSatisfy((ms) => ms > 30_000 && ms <= 60_000);
      const holders = expect.arrayContaining([
        expect.objectContaining({ host: hostname(), pid: process.pid, holdCount: 1 }),
      ]);
      expect(await state()).toMatchObject([true, ttl, { holders, ttl }]);

      const waiter = b.rival().lock();
      await stage.someoneWaits();
      expect(await seen.forceUnlock()).toBe(true);
      await (await promptly(waiter)).unlock();
    });
  });
}
