import { describe, expect, vi } from 'vitest';
import { startCluster, startReplicated, startSentinel } from '../../dev/topologies.js';
import { Transport } from '../../src/redis/transport.js';
import { aborted, sleep, staysPending, test, until, within } from '../support/index.js';
import { deploy, forEachPrimitive, promptly } from './support.js';

vi.setConfig({ maxConcurrency: 6 });

describe.concurrent('after an empty restart, every holder is told before the next gets in', () => {
  const scenes = [
    ['a plain address', () => startReplicated({ replicas: 0 }), undefined],
    ['a plain address', () => startReplicated({ replicas: 0 }), 'half-open'],
    ['a plain address', () => startReplicated({ replicas: 0 }), 'silent'],
    ['a plain address', () => startReplicated({ replicas: 0 }), 'reconnected'],
    ['Sentinel', () => startSentinel(), 'half-open'],
    ['Cluster', () => startCluster({ replicas: 0 }), 'silent'],
  ] as const;
  for (const [title, starting, sockets] of scenes) {
    test(`on ${title}, with sockets ${sockets ?? 'closed'}`, async ({ start, name }) => {
      const topology = await deploy(start, starting());
      const holder = start.client({ redis: (await topology.route()).redis });
      // Only a waiter that is not told by its socket has to find out from the server's replies.
      const waiter = start.client({
        redis: (sockets === 'reconnected' ? await topology.route() : topology).redis,
      });
      const tagged = `{${name}}`;
      const holds = new Map(
        await forEachPrimitive(tagged, async ({ kind, of, rivalOf }) => {
          const hold = await of(holder).lock();
          expect(await rivalOf(waiter).tryLock()).toBeNull();
          return [kind, hold] as const;
        }),
      );

      await topology.restartEmpty(await topology.primary(name), sockets);
      await forEachPrimitive(tagged, async ({ kind, rivalOf }) => {
        await rivalOf(waiter).lock();
        expect(holds.get(kind).signal.reason, kind).toMatchObject({ code: 'LOCK_LOST' });
      });
    });
  }
});

describe.concurrent('the pause after a restart', () => {
  test('holds back a client that connects meanwhile, is no outage, and leaves nothing', async ({
    start,
    name,
  }) => {
    const server = await start.server();
    const { signal } = await start.client({ redis: server.url }).getLock(name).lock();
    await server.restart();
    await promptly(aborted(signal));

    const locking = start
      .client({ redis: server.url, outageTimeout: 500 })
      .getLock(name)
      .withLock(() => 'in');
    expect(await staysPending(locking, 3000)).toBe(true);
    expect(await within(6000, locking)).toBe('in');
    const redis = start.raw(server.url);
    await until(async () => (await redis.dbsize()) === 0, 1000);
  });

  test.for(['a new client', 'one that knew the old server'])(
    'comes at once through a socket that stayed open, though %s has loaded the script again',
    async (loader, { start, name }) => {
      const topology = await deploy(start, startReplicated({ replicas: 0 }));
      const connect = async () => start.client({ redis: (await topology.route()).redis });
      const [old, caller] = [await connect(), await connect()];
      for (const client of [old, caller]) await client.getLock(name).withLock(() => {});

      await topology.restartEmpty(await topology.primary(name), 'reconnected');
      const other = loader === 'a new client' ? await connect() : old;
      other
        .getLock(`${name}:other`)
        .lock()
        .catch(() => {});
      const { admin } = await topology.primary(name);
      await until(async () => /cmdstat_hset/.test(await admin.info('commandstats')));
      expect(await staysPending(caller.getLock(name).lock(), 1500)).toBe(true);
    },
  );

  test('lets renewals through', async ({ start, name }) => {
    const server = await start.server({ args: ['--appendonly', 'yes', '--appendfsync', 'always'] });
    const client = start.client({ redis: server.url, watchdogTimeout: 2500 });
    const holds = await forEachPrimitive(name, ({ of }) => of(client).lock());
    await server.restart();
    const locking = client.getLock(name).lock();
    expect(await staysPending(locking, 3500)).toBe(true);
    await locking;
    expect(holds.filter(({ signal }) => signal.aborted)).toHaveLength(0);
  });

  test('is over for a client that finds out late', async ({ start, name }) => {
    const server = await start.server();
    const lock = start.client({ redis: server.url }).getLock(name);
    await lock.withLock(() => {});
    await server.restart();
    await sleep(7000);
    await promptly(lock.lock());
  });

  test('comes too when the address moves to a server that was no replica', async ({ start, name }) => {
    const [first, second] = [await start.server(), await start.server()];
    await sleep(7000);
    const address = await start.proxy(first.port);
    const lock = start.client({ redis: address.url }).getLock(name);
    await lock.withLock(() => {});
    address.targetPort = second.port;
    address.disconnect();
    const locking = lock.lock();
    expect(await staysPending(locking, 3000)).toBe(true);
    await locking;
  });

  test('does not come for a promoted replica', async ({ start, name }) => {
    const topology = await deploy(start, startSentinel({ failureTimeout: 2000 }));
    const client = start.client({ redis: topology.redis });
    await client.getLock(name).withLock(() => {});
    const { promoted } = await topology.depose('crash');
    await client.getLock(name).isLocked();
    expect(await promoted.admin.keys('latchwork_restart*')).toEqual([]);
    await within(4000, client.getLock(name).lock());
  });
});

describe.concurrent('the count of restarts', () => {
  async function counter(start, redis) {
    const settings = { outageTimeout: 30_000, stallTimeout: 3000, resendWindow: 60_000 };
    const warner = { warn() {}, warnOnce() {} };
    const transport = new Transport({ redis, keyPrefix: '', replicaAck: 0, ...settings }, warner);
    start.own(transport, () => transport.close());
    const program = { source: 'return {1}' };
    const look = { name: 'look', program, script: { program } };
    /** The count as a reply is delivered. A fresh operation each time is never sent by its hash. */
    return (key: string) =>
      new Promise((resolve, reject) =>
        transport
          .run({ ...look, program: { ...program } } as never, key, [key], [])
          .listen(() => resolve(transport.restarts(key)), reject),
      );
  }

  test('rises with a restart from a snapshot, and not with a new connection', async ({ start, name }) => {
    const [primary] = (await deploy(start, startReplicated())).nodes;
    const countAt = await counter(start, primary.server.url);
    await primary.admin.set('data', '1');
    expect(await countAt(name)).toBe(0);
    await primary.admin.client('KILL', 'TYPE', 'normal');
    expect(await countAt(name)).toBe(0);
    await primary.admin.save();
    await primary.server.restart();
    expect(await countAt(name)).toBe(1);
  });

  test("on Cluster, is each shard's own, and stays through a failover and a migration", async ({ start }) => {
    const topology = await deploy(start, startCluster({ replicas: 1, failureTimeout: 5000 }));
    const countAt = await counter(start, topology.redis);
    // The slots of `a` and `b` are on different shards.
    const counts = async () => [await countAt('a'), await countAt('b')];
    expect(await counts()).toEqual([0, 0]);
    await topology.restartEmpty(await topology.primary('a'));
    await topology.whole();
    expect(await counts()).toEqual([1, 0]);
    await topology.failover('manual', 'a');
    await topology.migrateSlot('b');
    expect(await counts()).toEqual([1, 0]);
  });
});
