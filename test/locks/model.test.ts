import { LockLostError, LockUpgradeError } from 'latchwork';
import { expect } from 'vitest';
import { permanentKeys, promptly, startWait, take } from '../support/primitives.js';
import { checkModel, pick, pull } from '../support/model.js';
import { inNewFlow, test, times, until } from '../support/index.js';

const tryAsNewcomer = (lock) => inNewFlow(() => lock.tryLock());
const tryAsHolder = (hold, lock) => inNewFlow(() => hold.run(() => lock.tryLock()));

test.for(['getLock', 'getFairLock', 'getFencedLock'])(
  '%s follows its model',
  async (factory, { connect, redis }) => {
    const clients = [connect(), connect(), connect()];
    const weights = { try: 3, wait: 3, cancel: 1, reenter: 2, release: 5, releaseAgain: 1, force: 1 };

    await checkModel(weights, (name) => {
      const locks = clients.map((client) => client[factory](name));
      const waiters = [];
      const released = [];
      let holder: { lock; holds } | undefined;
      let lastToken = 0;

      function grant(lock, hold) {
        holder = { lock, holds: [hold] };
        if (factory !== 'getFencedLock') return;
        expect(hold.token).toBeGreaterThan(lastToken);
        lastToken = hold.token;
      }

      async function handOver() {
        holder = undefined;
        if (waiters.length === 0) return;
        const winner = await promptly(
          Promise.race(waiters.map((waiter, index) => waiter.result.then(() => index))),
        );
        if (factory === 'getFairLock') expect(winner).toBe(0);
        const { lock, result } = pull(waiters, winner);
        grant(lock, await result);
      }

      const steps = {
        async try(client) {
          const lock = pick(locks, client);
          const hold = await tryAsNewcomer(lock);
          expect(hold === null).toBe(holder !== undefined);
          if (hold) grant(lock, hold);
        },
        async wait(client) {
          const lock = pick(locks, client);
          waiters.push({ lock, ...startWait((options) => lock.lock(options)) });
          if (!holder) await handOver();
        },
        cancel: (waiter) => pull(waiters, waiter)?.cancel(),
        async reenter() {
          if (!holder) return;
          const hold = await tryAsHolder(holder.holds.at(-1), holder.lock);
          expect(hold.token).toBe(holder.holds[0].token);
          holder.holds.push(hold);
        },
        async release(which) {
          if (!holder) return;
          const hold = pull(holder.holds, which);
          await hold.unlock();
          released.push(hold);
          if (holder.holds.length === 0) await handOver();
        },
        releaseAgain: (which) => pick(released, which)?.unlock(),
        async force(client) {
          expect(await pick(locks, client).forceUnlock()).toBe(holder !== undefined);
          if (!holder) return;
          await expect(holder.holds[0].extend('1m')).rejects.toThrow(LockLostError);
          expect(holder.holds.map(({ signal }) => signal.aborted)).not.toContain(false);
          await handOver();
        },
      };

      return {
        steps,
        async check() {
          if (factory === 'getFairLock') {
            await until(
              async () => (await redis.llen(`redisson_lock_queue:{${name}}`)) === waiters.length,
              3000,
            );
          }
          expect(await redis.hvals(name)).toEqual(holder ? [String(holder.holds.length)] : []);
          expect(await locks[0].isLocked()).toBe(holder !== undefined);
        },
        async finish() {
          while (holder) await steps.release(0);
          expect(await redis.exists(name)).toBe(0);
          expect((await permanentKeys(redis, name)).filter((key) => !key.includes('token'))).toEqual([]);
        },
      };
    });
  },
);

test('getReadWriteLock follows its model', async ({ connect, redis }) => {
  const clients = [connect(), connect()];

  await checkModel({ newcomer: 3, holder: 3, release: 4 }, (name) => {
    let owners: { pair; holds: { side: string; hold }[] }[] = [];
    const has = (owner, side) => owner.holds.some((each) => each.side === side);
    const sideOf = (choice) => pick(['readLock', 'writeLock'], choice);

    async function release(who, which) {
      await pull(pick(owners, who)?.holds ?? [], which)?.hold.unlock();
      owners = owners.filter(({ holds }) => holds.length > 0);
    }

    return {
      steps: {
        async newcomer(client, choice) {
          const [pair, side] = [pick(clients, client).getReadWriteLock(name), sideOf(choice)];
          const hold = await tryAsNewcomer(pair[side]());
          const isBlocked = owners.some((owner) => side === 'writeLock' || has(owner, 'writeLock'));
          expect(hold === null).toBe(isBlocked);
          if (hold) owners.push({ pair, holds: [{ side, hold }] });
        },
        async holder(who, choice) {
          const [owner, side] = [pick(owners, who), sideOf(choice)];
          if (!owner) return;
          const attempt = tryAsHolder(owner.holds.at(-1)!.hold, owner.pair[side]());
          if (side === 'writeLock' && !has(owner, side))
            await expect(attempt).rejects.toThrow(LockUpgradeError);
          else owner.holds.push({ side, hold: await attempt });
        },
        release,
      },
      async check() {
        const { mode, ...fields } = await redis.hgetall(name);
        const isWriting = owners.some((owner) => has(owner, 'writeLock'));
        expect(mode).toBe(isWriting ? 'write' : owners.length > 0 ? 'read' : undefined);
        const storedHolds = Object.values(fields).reduce((sum, count) => sum + Number(count), 0);
        expect(storedHolds).toBe(owners.flatMap(({ holds }) => holds).length);
      },
      async finish() {
        while (owners.length > 0) await release(0, 0);
        expect(await redis.keys(`{${name}}:*:rwlock_timeout:*`)).toEqual([]);
        expect(await redis.exists(name)).toBe(0);
      },
    };
  });
});

test('getMultiLock follows its model', async ({ connect, redis }) => {
  const clients = [connect(), connect()];

  await checkModel({ tryMany: 4, tryOne: 1, release: 3 }, (name) => {
    const names = [0, 1, 2, 3, 4].map((index) => `${name}:${index}`);
    const holders: { members: string[]; hold }[] = [];
    const isHeld = (member) => holders.some(({ members }) => members.includes(member));

    async function attempt(lock, members) {
      const hold = await tryAsNewcomer(lock);
      expect(hold === null).toBe(members.some(isHeld));
      if (hold) holders.push({ members, hold });
    }

    return {
      steps: {
        tryMany(a, b) {
          const members = [a, b, a + b].slice(0, 2 + (b % 2)).map((choice) => pick(names, choice));
          return attempt(pick(clients, a).getMultiLock(...members), members);
        },
        tryOne: (a, b) => attempt(pick(clients, a).getLock(pick(names, b)), [pick(names, b)]),
        release: (which) => pull(holders, which)?.hold.unlock(),
      },
      async check() {
        const stored = await Promise.all(names.map((member) => redis.exists(member)));
        expect(stored.map(Boolean)).toEqual(names.map(isHeld));
      },
    };
  });
});

test('getRedLock follows its model', async ({ start }) => {
  const urls = (await times(3, () => start.server())).map(({ url }) => url);
  const raws = urls.map((url) => start.raw(url));
  const [outsiders, ...fleets] = [0, 1, 2].map(() => urls.map((redis) => start.client({ redis })));

  await checkModel({ try: 3, release: 3, toggleServer: 3 }, (name) => {
    const locks = fleets.map((fleet) => fleet[0].getRedLock(...fleet.map((client) => client.getLock(name))));
    const obstacles = [undefined, undefined, undefined];
    let hold;

    return {
      steps: {
        async try(fleet) {
          const attempt = await tryAsNewcomer(pick(locks, fleet));
          expect(attempt !== null).toBe(!hold && obstacles.filter(Boolean).length < 2);
          hold ??= attempt;
        },
        async release() {
          await hold?.unlock();
          hold = undefined;
        },
        async toggleServer(choice) {
          const index = choice % 3;
          if (hold) return;
          if (!obstacles[index]) return (obstacles[index] = await take(outsiders[index].getLock(name)));
          await obstacles[index].unlock();
          obstacles[index] = undefined;
        },
      },
      async check() {
        // A call returns at a majority, so the last server may be a moment behind.
        const isAsExpected = async (raw, index) =>
          (await raw.exists(name)) === (hold || obstacles[index] ? 1 : 0);
        await Promise.all(locks.map((lock) => lock.isLocked()));
        await until(async () => (await Promise.all(raws.map(isAsExpected))).every(Boolean), 3000);
      },
    };
  });
});
