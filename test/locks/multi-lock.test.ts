import { KeyConflictError, LockLostError, LockTimeoutError, RedisUnavailableError } from 'latchwork';
import { describe, expect } from 'vitest';
import {
  LEASE,
  contend,
  expectBadInput,
  expectLoss,
  isAvailable,
  promptly,
  startWait,
  subscribed,
  take,
} from '../support/primitives.js';
import {
  aborted,
  criticalSection,
  sleep,
  staysPending,
  test,
  times,
  until,
  within,
} from '../support/index.js';

const membersOf = (name, count = 2) => Array.from({ length: count }, (_, index) => `${name}:${index}`);
const freed = (redis, ...keys) => until(async () => (await redis.exists(...keys)) === 0, 3000);

describe.concurrent('MultiLock', () => {
  test('lets go of a member that was passed to it when the other goes to a rival', async ({
    client,
    name,
  }) => {
    // Only a release within the turn passes members on, which a busy machine may miss.
    for (let round = 0; round < 10; round++) {
      const [a, b, shared] = membersOf(`${name}:${round}`, 3);
      const hold = await take(client.getMultiLock(a, b, shared));
      const rivals = Promise.all([
        client.getMultiLock(a, shared).withLock(() => client.getLock(b).withLock(() => 'first')),
        client.getMultiLock(b, shared).withLock(() => 'second'),
      ]);
      await hold.unlock();
      expect(await promptly(rivals)).toEqual(['first', 'second']);
    }
  });

  test('does not re-enter a member that outlasts its lapsed hold', async ({ client, redis, name }) => {
    const [a, b] = membersOf(name);
    const lock = client.getMultiLock(a, b);
    const first = await lock.lock({ leaseTime: 1000 });
    await client.getLock(b).withLock({ leaseTime: 1500 }, () => {});
    await aborted(first.signal);
    await lock.withLock(() => {});
    expect(await redis.exists(a, b)).toBe(0);
  });

  test('holds every member as an ordinary lock, and releases them all', async ({
    client,
    connect,
    redis,
    name,
  }) => {
    const members = membersOf(name, 3);
    const other = connect();
    await client.getMultiLock(...members).withLock(async () => {
      for (const member of members) expect(await isAvailable(other.getLock(member))).toBe(false);
    });
    expect(await redis.exists(members)).toBe(0);
  });

  test('processes that list the members in any order all get through', async ({
    start,
    server,
    redis,
    name,
  }) => {
    const [x, y, z] = membersOf(name, 3);
    const targets = [
      [x, y],
      [y, x],
      [z, y, x],
    ].map((members) => ({ kind: 'multi', members }));
    const { peak } = await contend({ start, server, redis }, targets);
    expect(peak('multi')).toBe(1);
  });

  test('five philosophers all eat, and never beside a neighbour', async ({ client, connect, name }) => {
    const forks = membersOf(name, 5).map((fork) => ({ fork, use: criticalSection() }));
    const clients = [client, connect()];
    await times(5, async (seat) => {
      const pair = [forks[seat], forks[(seat + 1) % 5]];
      const lock = clients[seat % 2].getMultiLock(...pair.map(({ fork }) => fork));
      for (let meal = 0; meal < 10; meal++)
        await lock.withLock(() => times(2, (hand) => pair[hand].use.visit(1)));
    });
    expect(forks.map(({ use }) => [use.peak, use.visits])).toEqual(Array(5).fill([1, 20]));
  });

  test('members on two servers, in opposite orders, do not deadlock', async ({ start, server, name }) => {
    const urls = [server.url, (await start.server()).url];
    const section = criticalSection();
    await times(4, async (index) => {
      const members = urls.map((redis) => start.client({ redis }).getLock(name));
      const lock = start
        .client({ redis: server.url })
        .getMultiLock(...(index % 2 ? members.reverse() : members));
      for (let round = 0; round < 8; round++) await lock.withLock(() => section.visit());
    });
    expect(section).toMatchObject({ peak: 1, visits: 32 });
  });

  test.for([0, 1, 2])(
    'a failure leaves the others free when member %i is busy',
    async (busy, { client, connect, redis, name }) => {
      const members = membersOf(name, 3);
      const others = members.filter((_, index) => index !== busy);
      await take(connect().getLock(members[busy]));
      const lock = client.getMultiLock(...members);

      expect(await lock.tryLock()).toBeNull();
      expect(await redis.exists(others)).toBe(0);
      await expect(lock.lock({ waitTime: 100 })).rejects.toThrow(LockTimeoutError);
      await freed(redis, ...others);
      const wait = startWait((options) => lock.lock(options));
      expect(await staysPending(wait.result)).toBe(true);
      await wait.cancel();
      await freed(redis, ...others);
    },
  );

  test('holds nothing while it sleeps, and follows whichever member is busy', async ({
    client,
    connect,
    redis,
    name,
  }) => {
    const [x, y] = membersOf(name);
    const other = connect();
    const holdOfY = await take(other.getLock(y));
    const waiting = take(client.getMultiLock(x, y));
    await subscribed(redis, y);
    await promptly(client.getLock(x).withLock(() => {}));

    const holdOfX = await promptly(take(other.getLock(x)));
    await holdOfY.unlock();
    expect(await staysPending(waiting)).toBe(true);
    await promptly(other.getLock(y).withLock(() => {}));
    await holdOfX.unlock();
    await promptly(waiting);
    expect(await redis.exists(x, y)).toBe(2);
  });

  test('every member has a full lease after a wait longer than the lease', async ({
    client,
    connect,
    redis,
    name,
  }) => {
    const [x, y] = membersOf(name);
    await take(connect().getLock(y), { leaseTime: 2500 });
    const hold = await take(client.getMultiLock(x, y), { leaseTime: 2000 });
    for (const ttl of await Promise.all([redis.pttl(x), redis.pttl(y)])) {
      expect(ttl).toBeGreaterThan(1000);
      expect(ttl).toBeLessThanOrEqual(2000);
    }
    await hold.extend('1m');
    expect(Math.min(await redis.pttl(x), await redis.pttl(y))).toBeGreaterThan(30_000);
  });

  test('duplicates count once, by name, by object or through another client', async ({
    client,
    connect,
    redis,
    name,
  }) => {
    for (const twin of [name, client.getLock(name), connect().getLock(name)]) {
      for (const reentrant of [true, false]) {
        const lock = client.getMultiLock(name, twin, { reentrant });
        expect(await lock.withLock({ waitTime: '2s' }, () => redis.hlen(name))).toBe(1);
        expect(await redis.exists(name)).toBe(0);
      }
    }
  });

  test('one name under two prefixes or databases is not a duplicate', async ({
    client,
    connect,
    start,
    server,
    redis,
    name,
  }) => {
    const lock = client.getMultiLock(
      name,
      connect({ keyPrefix: 'other:' }).getLock(name),
      connect({ redis: `${server.url}/1` }).getLock(name),
    );
    await lock.lock();
    expect(await redis.exists(name, `other:${name}`)).toBe(2);
    expect(await start.raw(`${server.url}/1`).exists(name)).toBe(1);
  });

  test('takes any mix of locks from any clients', async ({ client, connect, redis, name }) => {
    const members = membersOf(name, 6);
    const mix = (one, two) => [
      one.getFairLock(members[0]),
      two.getFencedLock(members[1]),
      one.getReadWriteLock(members[2]).writeLock(),
      two.getReadWriteLock(members[3]).readLock(),
      one.getMultiLock(members[4], members[5]),
    ];
    const hold = await take(client.getMultiLock(...mix(client, connect())));
    const outsider = connect();
    const available = await Promise.all(mix(outsider, outsider).map(isAvailable));
    expect(available).toEqual([false, false, false, true, false]);
    await hold.unlock();
    expect(await redis.exists(members)).toBe(0);
  });

  test('is woken by the release of a fair, write or read member', async ({
    client,
    connect,
    redis,
    name,
  }) => {
    const other = connect();
    for (const [held, wanted] of [
      [other.getFairLock(name), client.getFairLock(name)],
      [other.getReadWriteLock(name).writeLock(), client.getReadWriteLock(name).readLock()],
      [other.getReadWriteLock(name).readLock(), client.getReadWriteLock(name).writeLock()],
    ]) {
      const hold = await take(held);
      const waiting = client.getMultiLock(`${name}:free`, wanted).withLock(() => 'in');
      expect(await staysPending(waiting)).toBe(true);
      await hold.unlock();
      expect(await promptly(waiting)).toBe('in');
    }
    expect(await redis.exists(name, `redisson_lock_queue:{${name}}`)).toBe(0);
  });

  test('fair members in opposite orders do not deadlock', async ({ connect, name }) => {
    const section = criticalSection();
    const contenders = times(4, async (index) => {
      const client = connect();
      const members = membersOf(name).map((member) => client.getFairLock(member));
      const lock = client.getMultiLock(...(index % 2 ? members.reverse() : members));
      for (let round = 0; round < 5; round++) await lock.withLock(() => section.visit());
    });
    await within(15_000, contenders);
    expect(section).toMatchObject({ peak: 1, visits: 20 });
  });

  test("its holder re-enters a member, and a member's holder takes the rest", async ({
    client,
    redis,
    name,
  }) => {
    const [x, y] = membersOf(name);
    const both = client.getMultiLock(x, y);
    expect(
      await both.withLock(() => client.getLock(x).withLock({ waitTime: 0 }, () => redis.exists(x, y))),
    ).toBe(2);
    expect(await both.withLock(() => client.getMultiLock(y, x).withLock({ waitTime: 0 }, () => 'in'))).toBe(
      'in',
    );

    await client.getLock(x).withLock(async () => {
      expect(await both.withLock({ waitTime: 0 }, () => redis.exists(x, y))).toBe(2);
      expect([await redis.hvals(x), await redis.exists(y)]).toEqual([['1'], 0]);
    });
    expect(await redis.exists(x, y)).toBe(0);
  });

  test('a failure does not release a member that the caller held before', async ({
    client,
    connect,
    redis,
    name,
  }) => {
    const [x, y] = membersOf(name);
    await take(connect().getLock(y));
    await client.getLock(x).withLock(async () => {
      expect(await client.getMultiLock(x, y).tryLock({ waitTime: 50 })).toBeNull();
      await until(async () => String(await redis.hvals(x)) === '1', 3000);
    });
    expect(await redis.exists(x)).toBe(0);
  });

  test('is not starved by a busy member of its own client', async ({ client, name }) => {
    const [x, y] = membersOf(name);
    let isDone = false;
    const stream = times(3, async () => {
      while (!isDone) await client.getLock(x).withLock(() => sleep(3));
    });
    await sleep(30);
    const entry = client.getMultiLock(x, y).withLock({ waitTime: '4s' }, () => 'in');
    expect(await entry.finally(() => (isDone = true))).toBe('in');
    await stream;
  });

  test('losing one member aborts the hold, and the rest are freed', async ({ connect, redis, name }) => {
    const [x, y] = membersOf(name);
    const client = connect({ watchdogTimeout: LEASE });
    const work = client.getMultiLock(x, y).withLock(async ({ signal }) => {
      await sleep(1.5 * LEASE);
      expect([signal.aborted, await redis.exists(x, y)]).toEqual([false, 2]);
      await connect().getLock(y).forceUnlock();
      await take(connect().getLock(y));
      await expectLoss(signal);
    });
    await expect(work).rejects.toThrow(LockLostError);
    await freed(redis, x);
    expect(await redis.exists(y)).toBe(1);
  });

  test('a member that holds other data fails the call and frees the rest', async ({
    client,
    redis,
    name,
  }) => {
    const [x, y, z] = membersOf(name, 3);
    await redis.set(y, 'data');
    await expect(client.getMultiLock(x, y, z).lock()).rejects.toThrow(KeyConflictError);
    await freed(redis, x, z);
    expect(await redis.get(y)).toBe('data');
  });

  test('an unreachable member is not reported as busy, and frees the rest', async ({
    client,
    connect,
    proxy,
    redis,
    name,
  }) => {
    const [x, y] = membersOf(name);
    const remote = connect({ redis: proxy.url }).getLock(y);
    await remote.isLocked();
    proxy.cut();
    await expect(client.getMultiLock(x, remote).tryLock({ waitTime: 200 })).rejects.toThrow(
      RedisUnavailableError,
    );
    await freed(redis, x);
  });

  test('free members on one server are taken in one round trip', async ({ connect, proxy, name }) => {
    const client = connect({ redis: proxy.url });
    const members = membersOf(name, 8);
    await client.getMultiLock(...members).withLock(() => {});
    const requests = proxy.record();
    proxy.delay({ replies: 1500 });
    const taking = take(client.getMultiLock(...members));
    await until(() => members.every((member) => requests.join('').includes(member)), 1400);
    const attempts = () => requests.filter((request) => request.includes('latchwork_turn'));
    const sent = attempts().length;
    await taking;
    expect(attempts()).toHaveLength(sent);
    proxy.heal();
  });

  test('takes 10,000 members and refuses more', async ({ client, redis, name }) => {
    const members = membersOf(name, 10_000);
    expect(await client.getMultiLock(...members).withLock(() => redis.exists(members))).toBe(10_000);
    expect(await redis.exists(members)).toBe(0);
    await expectBadInput(() => client.getMultiLock(...members, name));
  });

  test('refuses members that are neither names nor locks', async ({ client, name }) => {
    const notLocks = [
      client.getSemaphore(name),
      client.getReadWriteLock(name),
      [name],
      '',
      42,
      null,
      undefined,
    ];
    for (const member of notLocks) await expectBadInput(() => client.getMultiLock(member, name));
    await expectBadInput(() => client.getMultiLock());
    await expectBadInput(() => client.getMultiLock(name, { reentrent: false }));
  });
});
