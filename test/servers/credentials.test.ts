// Passwords that change while a client runs.
import { inspect } from 'node:util';
import { Cluster, Redis } from 'ioredis';
import { createClient } from 'latchwork';
import * as nodeRedis from 'node-redis';
import { describe, expect } from 'vitest';
import { startCluster, startSentinel } from '../../dev/topologies.js';
import { type Resources, sleep, staysPending, test, until } from '../support/index.js';
import { UNAVAILABLE, contend, deploy, failureOf, promptly, warningsOf } from '../topologies/support.js';

const username = 'app';
const LEASE = 3000;

const setPassword = (admins: Redis[], password: string) =>
  Promise.all(
    admins.map((admin) =>
      admin.acl('SETUSER', username, 'on', 'resetpass', `>${password}`, '~*', '&*', '+@all'),
    ),
  );
const dropConnections = (admins: Redis[]) =>
  Promise.all(admins.map((admin) => admin.client('KILL', 'USER', username)));

async function oneServer(start: Resources) {
  const { url, port } = await start.server();
  return { admins: [start.raw(url)], redis: { host: '127.0.0.1', port } };
}

const adminsOf = ({ nodes, redis }) => ({ admins: nodes.map(({ admin }) => admin), redis });
const DEPLOYMENTS = {
  'one server': oneServer,
  Sentinel: async (start) => adminsOf(await deploy(start, startSentinel())),
  Cluster: async (start) => adminsOf(await deploy(start, startCluster({ replicas: 0 }))),
};

/** Each gives a client's options, and the object whose `password` the application changes. */
const WAYS = {
  credentials(redis, login) {
    return { options: { redis, credentials: async () => ({ ...login }) }, secret: login };
  },
  'an ioredis template'(redis, login) {
    const lazyConnect = true;
    const template = redis.isCluster
      ? new Cluster(redis.startupNodes, { lazyConnect, redisOptions: login })
      : new Redis({ ...redis, ...login, lazyConnect });
    return { options: { redis: template }, secret: template.options.redisOptions ?? template.options };
  },
};
const WAYS_FOR_ONE_SERVER = {
  'ioredis options'(redis, login) {
    const secret = { ...redis, ...login };
    return { options: { redis: secret }, secret };
  },
  'a node-redis template'(socket, login) {
    const redis = nodeRedis.createClient({ socket, ...login });
    return { options: { redis }, secret: redis.options };
  },
  "node-redis's streaming provider"(socket, login) {
    const subscribe = async () => [{ ...login }, { dispose() {} }];
    const credentialsProvider = { type: 'streaming-credentials-provider', subscribe };
    return { options: { redis: nodeRedis.createClient({ socket, credentialsProvider }) }, secret: login };
  },
};

describe.concurrent('a rotation that drops every connection loses no hold and fails no call', () => {
  const ways = { ...WAYS, ...WAYS_FOR_ONE_SERVER };
  const cases = Object.keys(DEPLOYMENTS).flatMap((title) =>
    Object.keys(title === 'one server' ? ways : WAYS).map((way) => [title, way]),
  );

  test.for(cases)('on %s, with %s', async ([title, way], { start, name }) => {
    const { admins, redis } = await DEPLOYMENTS[title](start);
    await setPassword(admins, 'first');
    const { options, secret } = ways[way](redis, { username, password: 'first' });
    const [holder, waiter] = [0, 1].map(() => start.client({ ...options, watchdogTimeout: LEASE }));
    [holder, waiter].forEach(warningsOf);
    const { handOver } = await contend(holder, waiter, name);

    // The server changes first, as it may when a secret is rolled out.
    await setPassword(admins, 'second');
    expect((await dropConnections(admins)).reduce((sum, count) => sum + count)).toBeGreaterThan(1);
    const during = waiter.getLock(`${name}-other`).withLock(() => 'in');
    expect(await staysPending(during, 300)).toBe(true);
    secret.password = 'second';
    expect(await during).toBe('in');
    await sleep(LEASE);
    await handOver();
  });
});

describe.concurrent('credentials', () => {
  async function lockWith(start: Resources, credentials, options = {}) {
    const { admins, redis } = await oneServer(start);
    await setPassword(admins, 'right');
    await admins[0].acl('SETUSER', 'default', 'off');
    const url = `redis://${username}:stale@${redis.host}:${redis.port}`;
    return start.client({ redis: url, credentials, outageTimeout: '1m', ...options }).getLock('job');
  }

  test("is not called before the first use, and takes the URL's user", async ({ start }) => {
    let calls = 0;
    const lock = await lockWith(start, () => (calls++, { password: 'right' }));
    expect(calls).toBe(0);
    for (let round = 0; round < 3; round++) await lock.withLock(() => {});
    expect(calls).toBe(1);
  });

  test('may fail for a time, and may be slower than a server may be', async ({ start }) => {
    let calls = 0;
    const lock = await lockWith(start, async () => {
      if (++calls < 3) throw new TypeError('fetch failed');
      return sleep(3500, { password: 'right' });
    });
    expect(await lock.withLock(() => calls)).toBe(3);
  });

  test('that keeps failing is named as the cause', async ({ start }) => {
    const lock = await lockWith(start, () => Promise.reject(new Error('no role')), { outageTimeout: 500 });
    const message = expect.stringMatching(/credentials.*no role/);
    expect(await failureOf(lock.lock())).toMatchObject({ ...UNAVAILABLE, message });
  });

  test.for([{ password: 'hunter2' }, 'hunter2', { token: 'hunter2' }, undefined])(
    'that gives %j fails the first call at once, and does not show it',
    async (given, { start }) => {
      const error = await promptly(failureOf((await lockWith(start, () => given)).lock()));
      expect(error).toMatchObject({ ...UNAVAILABLE, message: expect.stringMatching(/WRONGPASS|must give/) });
      expect(inspect(error, { depth: 9 })).not.toContain('hunter2');
    },
  );

  test('must be a function', ({ server }) => {
    for (const credentials of ['hunter2', { password: 'hunter2' }])
      expect(() => createClient({ redis: server.url, credentials })).toThrow(
        /^credentials must be a function[^2]*$/,
      );
  });
});

test('a subscriber that cannot log in warns once, and its waiters poll', async ({ start, name }) => {
  const { admins, redis } = await oneServer(start);
  await setPassword(admins, 'first');
  const waiter = start.client({ redis: `redis://${username}:first@${redis.host}:${redis.port}` });
  const warnings = warningsOf(waiter);
  await waiter.inspect(name);
  await setPassword(admins, 'second');
  const hold = await start.client({ redis }).getLock(name).lock();
  const waiting = waiter.getLock(name).withLock(() => {});
  await until(() => warnings.length > 0);
  await sleep(700);
  await hold.unlock();
  await promptly(waiting);
  expect(warnings).toEqual(['PUBSUB_LOGIN_FAILED']);
});
