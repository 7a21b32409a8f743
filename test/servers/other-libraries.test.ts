// A rolling move from redlock and redis-semaphore, with the real packages as the old pods.
import { KeyConflictError, LockLostError } from 'latchwork';
import { Mutex, RedlockMutex } from 'redis-semaphore';
import Redlock from 'redlock';
import { describe, expect } from 'vitest';
import { criticalSection, inNewFlow, sleep, staysPending, test, times } from '../support/index.js';
import { callsOf, promptly, warningsOf } from '../topologies/support.js';

const LONG = 60_000;

/** `tryLock` gives a function that releases, or null. */
const LIBRARIES = {
  redlock: {
    keyOf: (name) => name,
    tryLock: (servers, name, lease = LONG) =>
      new Redlock(servers, { retryCount: 0 }).acquire([name], lease).then(
        (lock) => () => lock.release(),
        () => null,
      ),
  },
  'redis-semaphore': {
    keyOf: (name) => `mutex:${name}`,
    async tryLock(servers, name, lockTimeout = LONG) {
      const options = { acquireAttemptsLimit: 1, retryInterval: 1, refreshInterval: 0, lockTimeout };
      const mutex =
        servers.length > 1 ? new RedlockMutex(servers, name, options) : new Mutex(servers[0], name, options);
      return (await mutex.tryAcquire()) ? () => mutex.release() : null;
    },
  },
};

const KINDS = {
  plain: ([client], key) => client.getLock(key),
  fenced: ([client], key) => client.getFencedLock(key),
  fair: ([client], key) => client.getFairLock(key),
  multi: ([client], key) => client.getMultiLock(`a-${key}`, key),
  red: (clients, key) => clients[0].getRedLock(...clients.map((client) => client.getLock(key))),
};

const PAIRS = Object.keys(KINDS).flatMap((kind) => Object.keys(LIBRARIES).map((library) => [kind, library]));

describe.concurrent('a rolling move:', () => {
  for (const [kind, library] of PAIRS) {
    const { keyOf, tryLock } = LIBRARIES[library];
    const title = `a ${kind} lock beside ${library}`;

    async function pods(start, name) {
      const servers = await times(kind === 'red' ? 3 : 1, () => start.server());
      const admins = servers.map(({ url }) => start.raw(url));
      const clients = servers.map(({ url }) => start.client({ redis: url }));
      const lock = KINDS[kind](clients, keyOf(name));
      return {
        admins,
        lock,
        warnings: warningsOf(clients[0]),
        old: (lease?) => tryLock(admins, name, lease),
      };
    }

    test(`${title} waits for the old pod's hold, shows it and never touches it`, async ({ start, name }) => {
      const { admins, lock, old, warnings } = await pods(start, name);
      const release = await old();
      const stored = () => Promise.all(admins.map((admin) => admin.get(keyOf(name))));
      const before = await stored();
      expect(await lock.tryLock()).toBeNull();
      expect(await lock.tryLock({ waitTime: 150 })).toBeNull();
      expect(await lock.isLocked()).toBe(true);
      expect(await lock.inspect()).toMatchObject({ holders: [{ id: 'another library', host: null }] });
      await expect(lock.forceUnlock()).rejects.toThrow(KeyConflictError);

      const [scriptsBefore, startedAt] = [await callsOf({ admin: admins[0] }, 'evalsha'), performance.now()];
      const waiting = lock.withLock(() => 'in');
      expect(await staysPending(waiting, 1000)).toBe(true);
      const scripts = (await callsOf({ admin: admins[0] }, 'evalsha')) - scriptsBefore;
      expect(scripts).toBeLessThan(10 + (performance.now() - startedAt) / 25);
      expect(await stored()).toEqual(before);
      expect(await admins[0].pttl(keyOf(name))).toBeGreaterThan(LONG / 2);
      await release();
      expect([await promptly(waiting), warnings]).toEqual(['in', []]);
    });

    test(`${title} keeps the old pod out, and reports a loss to it`, async ({ start, name }) => {
      const { lock, old } = await pods(start, name);
      await lock.withLock(async () => expect(await old()).toBeNull());
      const outlived = lock.withLock({ leaseTime: 200 }, async () => {
        await sleep(400);
        expect(await old(300)).not.toBeNull();
      });
      await expect(outlived).rejects.toThrow(LockLostError);
      expect(await promptly(lock.withLock(() => 'in'))).toBe('in');
    });

    test(`${title} takes turns with old pods`, async ({ start, name }) => {
      const { lock, old } = await pods(start, name);
      const section = criticalSection();
      async function oldPod() {
        let release;
        while (!(release = await old(2000))) await sleep(5 + Math.random() * 10);
        await section.visit();
        // Its release fails on a minority server where we have won meanwhile.
        await release().catch(() => {});
      }
      const newPod = () => inNewFlow(() => lock.withLock(() => section.visit()));
      await times(4, async (pod) => {
        for (let round = 0; round < 10; round++) await (pod % 2 ? oldPod() : newPod()).then(() => sleep(5));
      });
      expect(section).toMatchObject({ peak: 1, visits: 40 });
    });
  }
});

test('a hold that another library has replaced is lost, and is not released', async ({
  client,
  redis,
  name,
}) => {
  for (const kind of ['plain', 'fair']) {
    const hold = await KINDS[kind]([client], kind + name).lock();
    await redis.set(kind + name, 'theirs', 'PX', LONG);
    await expect(hold.unlock()).rejects.toThrow(LockLostError);
    expect(await redis.get(kind + name)).toBe('theirs');
  }
});

test('other data is still a conflict', async ({ client, redis, name }) => {
  await redis.multi().rpush(name, 'item').pexpire(name, LONG).exec();
  await expect(client.getLock(name).lock()).rejects.toThrow(KeyConflictError);
  await redis.set(name, 'theirs', 'PX', LONG);
  await expect(client.getReadWriteLock(name).writeLock().lock()).rejects.toThrow(KeyConflictError);
  await expect(client.getReadWriteLock(name).readLock().isLocked()).rejects.toThrow(KeyConflictError);
});
