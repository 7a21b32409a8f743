// Format version 1, as docs/format.md describes it. Java's Redisson and running fleets depend on these strings,
// so none of them may come from src/.
import { createHash } from 'node:crypto';
import { hostname } from 'node:os';
import { Cluster, type Redis } from 'ioredis';
import { describe, expect } from 'vitest';
import { inNewFlow, test as base, until } from '../support/index.js';

const DAY = 86_400_000;
const LEASE = 30_000;
const OWNER = String.raw`${hostname().replaceAll('.', '\\.')}:${process.pid}:[\w-]{12}\.[a-z\d]+`;
const TICKET = String.raw`\d+`;
const like = (pattern: string) => expect.stringMatching(new RegExp(`^${pattern}$`));

// A server for each test, so that it can list every key.
const test = base.extend<{ heard: string[] }>({
  redis: async ({ start }, use) => use(start.raw((await start.server()).url)),
  connect: ({ start, redis }, use) => use((options) => start.client({ redis, ...options })),
  heard: async ({ start, redis }, use) => {
    const heard: string[] = [];
    const listener = start.own(redis.duplicate(), (connection) => connection.disconnect());
    listener.on('error', () => {});
    listener.on('pmessage', (_, channel, message) => heard.push(`${channel} ${message}`));
    await listener.psubscribe('redisson_*');
    await use(heard);
  },
});

const keysOf = async (redis: Redis, pattern = '*') => (await redis.keys(pattern)).sort();
const expectKeys = (redis: Redis, ...keys: unknown[]) => expect.poll(() => keysOf(redis)).toEqual(keys);
const scoresOf = (redis: Redis, key: string) => redis.zrange(key, 0, '-1', 'WITHSCORES');

/** Less than `ttl` by no more than a slow machine explains. */
function expectAbout(actual: number, ttl: number) {
  expect(actual).toBeLessThanOrEqual(ttl);
  expect(actual).toBeGreaterThan(ttl - Math.min(ttl * 0.8, 8000));
}

async function expectTtl(redis: Redis, key: string, ttl: number) {
  expectAbout(await redis.pttl(key), ttl);
}

describe('locks', () => {
  test('a lock is a hash of hold counts, whose release is published', async ({ client, redis, heard }) => {
    const lock = client.getLock('x');
    await lock.lock();
    await lock.lock();
    await expectKeys(redis, 'x');
    expect(Object.entries(await redis.hgetall('x'))).toEqual([[like(OWNER), '2']]);
    await expectTtl(redis, 'x', LEASE);
    await lock.unlock();
    await lock.unlock();
    await expect.poll(() => heard).toEqual(['redisson_lock__channel:{x} 0']);
  });

  test('waiting clients stand in a line, and are called by ticket', async ({ connect, redis, start }) => {
    const hold = await connect().getLock('x').lock();
    const waiter = connect()
      .getLock('x')
      .withLock(() => {});
    await expectKeys(redis, 'latchwork_line:{x}', 'x');
    const [ticket, arrival] = await scoresOf(redis, 'latchwork_line:{x}');
    expect([ticket, arrival]).toEqual([like(TICKET), like(String.raw`\d{16}`)]);
    await expectTtl(redis, 'latchwork_line:{x}', 15_000);
    await expect
      .poll(async () => ((await redis.pubsub('CHANNELS')) as string[]).sort())
      .toEqual(['latchwork_turn:{x}', 'redisson_lock__channel:{x}']);

    // A lone waiter needs no message on the turn's channel.
    const second = connect()
      .getLock('x')
      .withLock(() => {});
    await expect.poll(() => redis.pubsub('NUMSUB', 'latchwork_turn:{x}')).toEqual(['latchwork_turn:{x}', 2]);

    // The turn is too brief to read.
    const commands: string[] = [];
    const monitor = start.own(await redis.monitor(), (connection) => connection.disconnect());
    monitor.on('monitor', (_time, words: string[]) => commands.push(words.join(' ')));
    await hold.unlock();
    await Promise.all([waiter, second]);
    await expect.poll(() => commands).toContain(`set latchwork_turn:{x} ${ticket} px 100`);
    expect(commands).toContain(`publish latchwork_turn:{x} ${ticket}`);
  });

  test('a fenced lock keeps its last token for good', async ({ client, redis }) => {
    const { token } = await client.getFencedLock('x').lock();
    await expectKeys(redis, 'redisson_lock_token:{x}', 'x');
    expect(await redis.get('redisson_lock_token:{x}')).toBe(String(token));
    expect(await redis.pttl('redisson_lock_token:{x}')).toBe(-1);
  });

  test('a fair lock has a queue, timeouts and heartbeats', async ({ client, redis, heard }) => {
    const hold = await client.getFairLock('x').lock();
    const waiter = inNewFlow(() => client.getFairLock('x').lock());
    const sideKeys = ['latchwork_heartbeats:{x}', 'redisson_lock_queue:{x}', 'redisson_lock_timeout:{x}'];
    await expectKeys(redis, ...sideKeys, 'x');
    const queue = await redis.lrange('redisson_lock_queue:{x}', 0, -1);
    expect(queue).toEqual([like(OWNER)]);
    for (const key of ['latchwork_heartbeats:{x}', 'redisson_lock_timeout:{x}']) {
      expectAbout(Number(await redis.zscore(key, queue[0])) - Date.now(), 5000);
    }
    for (const key of sideKeys) await expectTtl(redis, key, 10_000);
    await hold.unlock();
    await waiter;
    expect(await redis.hgetall('x')).toEqual({ [queue[0]]: '1' });
    await expect
      .poll(() => heard)
      .toEqual([`redisson_lock__channel:{x}:${queue[0]} 0`, 'redisson_lock__channel:{x} 0']);
  });

  test('a reader has one marker for all of its holds', async ({ client, redis, heard }) => {
    const lock = client.getReadWriteLock('x').readLock();
    await lock.lock();
    await lock.lock();
    const { mode, ...readers } = await redis.hgetall('x');
    expect([mode, Object.entries(readers)]).toEqual(['read', [[like(OWNER), '2']]]);
    const [owner] = Object.keys(readers);
    const markers = [`{x}:${owner}:rwlock_timeout:1`];
    await expectKeys(redis, 'x', ...markers);
    expect(await redis.mget(markers)).toEqual(['1']);
    for (const key of ['x', ...markers]) await expectTtl(redis, key, LEASE);
    await lock.unlock();
    await lock.unlock();
    await expect.poll(() => heard).toEqual(['redisson_rwlock:{x} 0']);
  });

  test('a writer has a suffix, and those who wait have an order', async ({ connect, redis, heard }) => {
    const hold = await connect().getReadWriteLock('x').writeLock().lock();
    const { mode, ...writers } = await redis.hgetall('x');
    expect([mode, Object.entries(writers)]).toEqual(['write', [[like(`${OWNER}:write`), '1']]]);
    const other = connect().getReadWriteLock('x');
    const waiters = [other.readLock(), other.writeLock()].map((side) => side.withLock(() => {}));
    await expect
      .poll(() => scoresOf(redis, 'latchwork_order:{x}'))
      .toEqual([like(OWNER), '0', like(TICKET), like(String.raw`\d{16}`)]);
    await expectKeys(redis, 'latchwork_heartbeats:{x}', 'latchwork_order:{x}', 'x');
    await expectTtl(redis, 'latchwork_order:{x}', 10_000);
    await hold.unlock();
    await Promise.all(waiters);
    await expect.poll(() => heard[0]).toBe('redisson_rwlock:{x} 1');
  });

  test('a MultiLock stores only its members', async ({ client, redis }) => {
    await client.getMultiLock('x', 'y').lock();
    await expectKeys(redis, 'x', 'y');
  });

  test('a RedLock is one owner on each server', async ({ client, redis, start }) => {
    const { url } = await start.server();
    await client.getRedLock(client.getLock('x'), start.client({ redis: url }).getLock('x')).lock();
    await expectKeys(redis, 'x');
    expect(await start.raw(url).hgetall('x')).toEqual(await redis.hgetall('x'));
  });
});

describe('synchronizers', () => {
  test('a semaphore is a count, with leases beside it', async ({ client, redis, heard }) => {
    await client.getSemaphore('x', { permits: 5 }).withPermit({ permits: 2 }, async () => {
      await expectKeys(redis, 'latchwork_leases:{x}', 'latchwork_permits:{x}', 'x');
      expect(await redis.hgetall('latchwork_permits:{x}')).toEqual({
        generation: like(String.raw`\d{16}`),
        limit: '5',
      });
      expect(await redis.get('x')).toBe('3');
      const [lease, end] = await scoresOf(redis, 'latchwork_leases:{x}');
      expect(lease).toEqual(like(`${OWNER}\\*2`));
      expectAbout(Number(end) - Date.now(), LEASE);
      expect([await redis.pttl('x'), await redis.pttl('latchwork_leases:{x}')]).toEqual([-1, -1]);
    });
    await expect.poll(() => heard).toEqual(['redisson_sc:{x} 5', 'redisson_sc:{x} 5']);
    await client.getSemaphore('x').delete();
    await expect.poll(() => heard[2]).toBe('redisson_sc:{x} 0');
  });

  test('an expirable permit is 16 bytes, whose hex is its id', async ({ client, redis }) => {
    const { id } = await client.getPermitExpirableSemaphore('x', { permits: 2 }).acquire();
    await expectKeys(redis, 'latchwork_permits:{x}', 'x', '{x}:timeout');
    expect([await redis.get('x'), id]).toEqual(['1', like(String.raw`[\da-f]{32}`)]);
    expectAbout(Number(await redis.zscore('{x}:timeout', Buffer.from(id, 'hex'))) - Date.now(), LEASE);
    expect(await redis.pttl('{x}:timeout')).toBe(-1);
  });

  test("a latch's ids, deadline and failure are notes, and a waiter leaves a witness", async ({
    client,
    redis,
  }) => {
    const latch = client.getCountDownLatch('x');
    await latch.trySetCount(3, { expiresIn: '1h' });
    await expectTtl(redis, 'x', DAY + 3_600_000);
    await latch.await({ waitTime: 50 });
    await latch.countDown('a');
    await latch.fail('no');
    const round = await redis.get('latchwork_round:{x}');
    const notes = { round, count: '2', deadline: '1', 'id:a': '1', failure: 'no' };
    expect(await redis.hgetall('latchwork_notes:{x}')).toEqual(notes);
    const witness = { since: like(String.raw`\d{16}`), latest: round, breaks: '1', 1: `${round} failed no` };
    expect(await redis.hgetall('latchwork_witness:{x}')).toEqual(witness);
    await expectTtl(redis, 'x', DAY);
    await expectTtl(redis, 'latchwork_witness:{x}', 600_000);
  });

  test('a latch is a count and a round, and each change has a receipt', async ({ client, redis, heard }) => {
    const latch = client.getCountDownLatch('x');
    await latch.trySetCount(1);
    const receipt = like(String.raw`latchwork_receipt:\{x\}:[\w-]{12}\d+`);
    await expectKeys(redis, receipt, 'latchwork_round:{x}', 'x');
    const keys = await keysOf(redis);
    expect(await redis.mget(keys)).toEqual(['0:1', like(String.raw`\d{16}`), '1']);
    await expectTtl(redis, keys[0], 30_000);
    await expectTtl(redis, 'latchwork_round:{x}', DAY);
    expect(await redis.pttl('x')).toBe(-1);
    await latch.countDown();
    await expectKeys(redis, receipt);
    expect(await redis.get(keys[0])).toBe('1:1');
    await expect
      .poll(() => heard)
      .toEqual(['redisson_countdownlatch__channel__{x} 1', 'redisson_countdownlatch__channel__{x} 0']);
  });
});

test('runOnce holds a lock, and leaves a record', async ({ client, redis }) => {
  const tick = Math.floor(Date.now() / 1000) * 1000;
  await client.runOnce('x', { tick }, async () => {
    await expectKeys(redis, 'latchwork_run:{x}', 'x');
    expect(Object.entries(await redis.hgetall('x'))).toEqual([[like(OWNER), '1']]);
  });
  const record = {
    owner: like(OWNER),
    startedAt: like(String.raw`\d{13}`),
    startedBefore: '0',
    tickBefore: '',
    unfinished: '',
    unfinishedBefore: '',
  };
  expect(await redis.hgetall('latchwork_run:{x}')).toEqual({ ...record, tick: String(tick) });
  await expectTtl(redis, 'latchwork_run:{x}', 7 * DAY);

  await client.runOnce('y', { within: '1m' }, () => {});
  expect(await redis.hgetall('latchwork_run:{y}')).toEqual({ ...record, tick: '' });
  await expectTtl(redis, 'latchwork_run:{y}', 60_000);
});

test('a connection that ends with a script unanswered is made void', async ({ connect, redis }) => {
  const lock = connect({ keyPrefix: 'app:' }).getLock('x');
  await lock.isLocked();
  await redis.client('PAUSE', 10_000, 'WRITE');
  const hold = lock.lock();
  await until(async () => /^blocked_clients:1/m.test(await redis.info('clients')));
  await redis.client('KILL', 'TYPE', 'normal');
  await redis.client('UNPAUSE');
  await hold;
  await expectKeys(redis, 'app:x', like(String.raw`latchwork_void:[\w-]{12}app:`));
  const [key] = await keysOf(redis, 'latchwork_void:*');
  expect(await redis.get(key)).toBe('1');
  await expectTtl(redis, key, 120_000);
});

describe('names', () => {
  test("ioredis's prefix goes first, and both go inside the braces", async ({ connect, redis }) => {
    const client = connect({ redis: { ...redis.options, keyPrefix: 'a:' }, keyPrefix: 'b:' });
    await client.getFencedLock('x').lock();
    await expectKeys(redis, 'a:b:x', 'redisson_lock_token:{a:b:x}');
  });

  test("a name with a brace gets no more, but on a latch's channel", async ({ client, redis, heard }) => {
    for (const name of ['a{b', 'x{y}']) await client.getFencedLock(name).lock();
    await expectKeys(redis, 'a{b', 'redisson_lock_token:a{b', 'redisson_lock_token:x{y}', 'x{y}');
    await client.getCountDownLatch('z{y}').trySetCount(1);
    await expect.poll(() => heard).toEqual(['redisson_countdownlatch__channel__{z{y}} 1']);
  });

  test("on Cluster, stray braces put the slot's tag before side keys", async ({ start }) => {
    const { url, port } = await start.server({
      args: ['--cluster-enabled', 'yes', '--cluster-announce-ip', '127.0.0.1'],
    });
    const node = start.raw(url);
    await node.cluster('ADDSLOTS', ...Array(16384).keys());
    await until(async () => (await node.cluster('INFO')).includes('cluster_state:ok'));
    const client = start.client({ redis: new Cluster([{ host: '127.0.0.1', port }], { lazyConnect: true }) });
    for (const name of ['a{b', 'x']) await client.getFencedLock(name).lock();
    await expectKeys(node, 'a{b', 'redisson_lock_token:{x}', 'x', '{16189}redisson_lock_token:a{b');
  });
});

describe('results and tickets', () => {
  test('a flight has a record, which becomes the kept value, and a copy for its waiters', async ({
    client,
    connect,
    redis,
  }) => {
    const [record, options] = ['latchwork_flight:{x}', { keepFor: DAY, fingerprint: 'f' }];
    const fingerprint = createHash('sha256').update('f', 'utf16le').digest('base64url');
    let id, waiter;
    await client.singleFlight('x', options, async () => {
      waiter = inNewFlow(() => connect().singleFlight('x', options, () => {}));
      await until(() => redis.hexists(record, 'awaited'));
      [id] = await redis.hkeys('x');
      expect(await redis.hgetall(record)).toEqual({ id, fingerprint, awaited: '20000' });
      await expectTtl(redis, record, DAY + LEASE);
      return { at: new Date(0), bytes: Buffer.from('a') };
    });
    await waiter;
    const outcome = 'value:[{"at":1,"bytes":2},["Date","1970-01-01T00:00:00.000Z"],["Buffer",3],[4],"YQ=="]';
    const copy = `latchwork_outcome:{x}:${id}`;
    await expectKeys(redis, record, copy, like('latchwork_receipt:{x}:.+'));
    expect(await redis.hgetall(record)).toEqual({ fingerprint, outcome });
    expect(await redis.hgetall(copy)).toEqual({ outcome, endedAt: like(String.raw`\d{16}`) });
    await expectTtl(redis, record, DAY);
    await expectTtl(redis, copy, 20_000);
  });

  test("a transferred lock belongs to its ticket's digest", async ({ client, redis }) => {
    const hold = await client.getFencedLock('x').lock();
    const ticket = await hold.transfer({ leaseTime: DAY });
    expect(ticket).toEqual(like(String.raw`lw1\.fenced\.eA\.${hold.token}\.[\da-f-]{36}`));
    const owner = `ticket:${createHash('sha256').update(ticket).digest('base64url')}`;
    expect(await redis.hgetall('x')).toEqual({ [owner]: '1' });
    await expectTtl(redis, 'x', DAY);
  });
});
