import { describe, expect } from 'vitest';
import { type FaultProxy, startProxy } from '../../dev/proxy.js';
import { type TopologyOptions, startReplicated } from '../../dev/topologies.js';
import { Store } from '../contract/store.js';
import { type Client, type Resources, aborted, sleep, test, times, until, within } from '../support/index.js';
import {
  TICK,
  UNAVAILABLE,
  callsOf,
  contend,
  deploy,
  eventually,
  failureOf,
  forEachPrimitive,
  primitives,
  promptly,
  warningsOf,
} from './support.js';

async function replicated(start: Resources, options?: TopologyOptions) {
  const topology = await deploy(start, startReplicated(options));
  const [primary, replica] = topology.nodes;
  return { topology, primary, replica, url: topology.url };
}

describe.concurrent('a replica that lags or is frozen', () => {
  test('a grant returns only once the replica has it', async ({ start, name }) => {
    const { topology, replica, url } = await replicated(start, { proxied: true });
    const client = start.client({ redis: url });
    await topology.lagReplication(200);
    await forEachPrimitive(name, async ({ of, name }) => {
      await of(client).lock();
      expect(await replica.admin.keys(`*${name}*`), name).not.toEqual([]);
    });
  });

  test('a count changes on the replica before the call returns', async ({ start, name }) => {
    const { topology, replica, url } = await replicated(start, { proxied: true });
    const client = start.client({ redis: url });
    const [semaphore, latch] = [client.getSemaphore(name), client.getCountDownLatch('latch')];
    const expirable = client.getPermitExpirableSemaphore('expirable');
    await topology.lagReplication(200);
    for (const [key, count, change] of [
      ['expirable', '2', () => expirable.setPermits(2)],
      ['expirable', '0', () => expirable.setPermits(0)],
      [name, '2', () => semaphore.trySetPermits(2)],
      [name, '1', () => semaphore.acquire()],
      [name, '2', () => semaphore.release()],
      [name, '5', () => semaphore.addPermits(3)],
      [name, '0', () => semaphore.drainPermits()],
      ['latch', '2', () => latch.trySetCount(2)],
      ['latch', '1', () => latch.countDown()],
      ['latch', null, () => latch.countDown()],
    ] as const) {
      await change();
      expect(await replica.admin.get(key), String(change)).toBe(count);
    }
  });

  test('a permit whose lease ends before it is acknowledged is not taken twice', async ({ start, name }) => {
    const { replica, url } = await replicated(start);
    const semaphore = start.client({ redis: url }).getSemaphore(name);
    await semaphore.trySetPermits(5);
    await replica.server.pause();
    const served = semaphore.withPermit({ leaseTime: 800 }, () => {});
    await sleep(2500);
    await replica.server.resume();
    await served;
    expect(await semaphore.availablePermits()).toBe(5);
  });

  test('a grant that it must acknowledge and does not fails, and is undone', async ({ start, name }) => {
    const { replica, url } = await replicated(start);
    const client = start.client({ redis: url, replicaAck: 1, outageTimeout: 1000 });
    const store = start.own(new Store(url), ({ redis }) => redis.disconnect());
    await replica.server.pause();
    await forEachPrimitive(name, async ({ kind, of }) => {
      expect(await failureOf(of(client).lock()), kind).toMatchObject(UNAVAILABLE);
    });
    await eventually(async () => expect(await store.leftovers(name)).toEqual([]));

    await replica.server.resume();
    await forEachPrimitive(name, ({ rivalOf }) => promptly(rivalOf(client).lock()));
  });

  test('a job whose tick it does not acknowledge does not run, and can run later', async ({
    start,
    name,
  }) => {
    const { replica, url } = await replicated(start);
    const client = start.client({ redis: url, replicaAck: 1, outageTimeout: 1500 });
    let runs = 0;
    const run = () => client.runOnce(name, { tick: TICK }, () => ++runs);
    await replica.server.pause();
    expect(await failureOf(run())).toMatchObject(UNAVAILABLE);
    await replica.server.resume();
    await until(async () => (await run()).ran);
    expect(runs).toBe(1);
  });

  test('a renewal that it does not acknowledge does not count', async ({ start, name }) => {
    const { replica, url } = await replicated(start);
    const client = start.client({ redis: url, watchdogTimeout: 2000 });
    const holds = await forEachPrimitive(name, ({ of }) => of(client).lock());
    await replica.server.pause();
    const reasons = await within(6000, Promise.all(holds.map(({ signal }) => aborted(signal))));
    for (const reason of reasons) expect(reason).toMatchObject({ code: 'LOCK_LOST' });
  });

  test('grants that wait for it do not hold up renewals', async ({ start, name }) => {
    const { topology, url } = await replicated(start, { proxied: true });
    const client = start.client({ redis: url, watchdogTimeout: 3000 });
    const hold = await client.getLock(name).lock();
    await topology.lagReplication(400);
    await times(250, async (index) => {
      await sleep(index * 20);
      await client.getLock(`${name}:${index}`).withLock({ leaseTime: 30_000 }, () => {});
    });
    expect(hold.signal.reason).toBeUndefined();
  });
});

// From Redis 7.2, WAIT speaks only for what its own connection wrote. Each of these would be told that a frozen
// replica has the grant, if WAIT went out without a write before it.
describe.concurrent('WAIT follows a write on its own connection', () => {
  const traps: Record<
    string,
    (scene: { proxy: FaultProxy; flushScripts(): Promise<unknown> }) => Promise<unknown>
  > = {
    'with every connection already open': async () => {},
    'when the connection drops during the WAIT': async ({ proxy }) => {
      const requests = proxy.record();
      void until(() => requests.some((request) => /\r\nwait\r\n/i.test(request)))
        .then(() => sleep(200))
        .then(() => proxy.disconnect());
    },
    'when the script is replayed and finds its own grant': async ({ proxy }) => void proxy.dropReply(/eval/i),
    'when the script is sent again after NOSCRIPT': ({ flushScripts }) => flushScripts(),
  };

  const attempts = (name: string): [string, (client: Client) => Promise<unknown>][] => [
    ...primitives(name).map(({ kind, of }): [string, (client: Client) => Promise<unknown>] => [
      kind,
      (client) => of(client).withLock(() => {}),
    ]),
    ['acquire', (client) => client.getSemaphore(`count:${name}`, { permits: 5 }).acquire()],
    ['runOnce', (client) => client.runOnce(`once:${name}`, { tick: TICK }, () => {})],
  ];

  for (const [title, setTrap] of Object.entries(traps)) {
    test(title, async ({ start, name }) => {
      const { primary, replica } = await replicated(start);
      const parties = await Promise.all(
        attempts('warm-up').map(async ([, warmUp]) => {
          const proxy = await start.proxy(primary.port);
          const client = start.client({ redis: proxy.url, replicaAck: 1, outageTimeout: 1500 });
          await warmUp(client);
          return { proxy, client };
        }),
      );
      await replica.server.pause();
      for (const { proxy } of parties)
        await setTrap({ proxy, flushScripts: () => primary.admin.script('FLUSH') });
      await Promise.all(
        attempts(name).map(async ([kind, attempt], index) => {
          expect(await failureOf(attempt(parties[index].client)), kind).toMatchObject(UNAVAILABLE);
        }),
      );
    });
  }
});

describe.concurrent('the cost', () => {
  test('one WAIT serves a whole batch', async ({ start, name }) => {
    const { primary, url } = await replicated(start);
    const client = start.client({ redis: url });
    await client.getLock(name).withLock(() => {});
    await primary.admin.config('RESETSTAT');
    await times(50, (index) => client.getLock(`${name}:${index}`).lock());
    expect(await callsOf(primary, 'wait')).toBe(1);
  });

  test('there is no WAIT without replicas, until one joins', async ({ start, name }) => {
    const { primary, url } = await replicated(start, { replicas: 0 });
    const lock = start.client({ redis: url }).getLock(name);
    await times(20, () => lock.withLock(() => {}));
    expect(await callsOf(primary, 'wait')).toBe(0);

    await start.server({ args: ['--replicaof', '127.0.0.1', String(primary.port)] });
    await until(() => lock.withLock(async () => (await callsOf(primary, 'wait')) > 0));
  });

  test('replicaAck: 0 never waits', async ({ start, name }) => {
    const { primary, replica, url } = await replicated(start);
    await replica.server.pause();
    await promptly(start.client({ redis: url, replicaAck: 0 }).getLock(name).lock());
    expect(await callsOf(primary, 'wait')).toBe(0);
  });

  test("a number demands that many replicas, and 'auto' those that answer", async ({ start, name }) => {
    const { replica, url } = await replicated(start, { replicas: 2 });
    const strict = start.client({ redis: url, replicaAck: 2, outageTimeout: 2000 }).getLock(name);
    await strict.withLock(() => {});
    await replica.server.pause();
    expect(await failureOf(strict.lock())).toMatchObject(UNAVAILABLE);
    await within(4000, start.client({ redis: url }).getLock(name).lock());
  });
});

describe.concurrent('a server that forbids', () => {
  async function without(start: Resources, command: string) {
    const deployment = await replicated(start);
    await deployment.primary.admin.acl('SETUSER', 'app', 'on', '>secret', '~*', '&*', '+@all', `-${command}`);
    return {
      ...deployment,
      redis: { port: deployment.primary.port, host: '127.0.0.1', username: 'app', password: 'secret' },
    };
  }

  for (const command of ['wait', 'info']) {
    test(`${command} gets one warning under 'auto'`, async ({ start, name }) => {
      const client = start.client({ redis: (await without(start, command)).redis });
      const warnings = warningsOf(client);
      for (let round = 0; round < 2; round++)
        await forEachPrimitive(name, ({ of }) => of(client).withLock(() => {}));
      expect(warnings).toEqual(['REPLICA_ACK_UNAVAILABLE']);
    });
  }

  test('wait fails a numeric replicaAck at once, and nothing is left', async ({ start, name }) => {
    const { primary, redis } = await without(start, 'wait');
    const error = await promptly(failureOf(start.client({ redis, replicaAck: 1 }).getLock(name).lock()));
    expect(error).toMatchObject({ ...UNAVAILABLE, message: expect.stringContaining('WAIT') });
    await until(async () => (await primary.admin.exists(name)) === 0);
  });

  test('info still gets the acknowledgements of a numeric replicaAck', async ({ start, name }) => {
    const { replica, redis } = await without(start, 'info');
    const lock = start.client({ redis, replicaAck: 1, outageTimeout: 2000 }).getLock(name);
    await lock.withLock(() => {});
    await replica.server.pause();
    expect(await failureOf(lock.lock())).toMatchObject(UNAVAILABLE);
  });
});

describe.concurrent('a plain address', () => {
  test('grants nothing for outageTimeout once its last replica has gone, then warns', async ({
    start,
    name,
  }) => {
    const { primary, replica, url } = await replicated(start);
    const client = start.client({ redis: url, outageTimeout: 3000 });
    const warnings = warningsOf(client);
    const lock = client.getLock(name);
    await lock.withLock(() => {});
    const lostAt = performance.now();
    await replica.server.kill();
    await until(async () => (await primary.onlineReplicas()).length === 0);

    await until(() => lock.tryLock().catch((error) => void expect(error).toMatchObject(UNAVAILABLE)), 20_000);
    expect(performance.now() - lostAt).toBeGreaterThanOrEqual(3000);
    expect(warnings).toEqual(['REPLICAS_GONE']);
  });

  for (const failure of ['crash', 'manual'] as const) {
    test(`that moves to the replica keeps its holds (${failure})`, async ({ start, name }) => {
      const { topology, primary } = await replicated(start);
      const address = await start.proxy(primary.port);
      const [holder, waiter] = [1, 2].map(() => start.client({ redis: address.url, watchdogTimeout: 4000 }));
      const { handOver } = await contend(holder, waiter, name);

      const { promoted, rejoin } = await topology.depose(failure);
      // As when a DNS name moves: open connections stay with the old server, which now answers READONLY.
      address.listener.close();
      start.own(await startProxy(promoted.port, { port: address.port }), (proxy) => proxy.stop());
      await rejoin();
      await sleep(5000);
      await handOver();
    });
  }
});

test('a release outwaits the pause after a replica has died', async ({ start, name }) => {
  const { replica, primary, url } = await replicated(start);
  const client = start.client({ redis: url, outageTimeout: 2000 });
  const warnings = warningsOf(client);
  const semaphore = client.getSemaphore(name, { permits: 1 });
  await semaphore.acquire();
  await replica.server.stop();
  await until(async () => (await primary.onlineReplicas()).length === 0);
  await semaphore.release();
  expect(await semaphore.availablePermits()).toBe(1);
  expect(warnings).toEqual(['REPLICAS_GONE']);
});

test('a WAIT that was refused once is used again on the next connection', async ({ start, name }) => {
  const { replica, primary, url } = await replicated(start);
  const client = start.client({ redis: url });
  const warnings = warningsOf(client);
  await primary.admin.acl('SETUSER', 'default', '-wait');
  await client.getLock(name).withLock(() => {});
  expect(warnings).toEqual(['REPLICA_ACK_UNAVAILABLE']);
  await primary.admin.acl('SETUSER', 'default', '+wait');
  await primary.admin.client('KILL', 'TYPE', 'normal');
  await replica.server.pause();
  expect(await failureOf(client.getLock(name).tryLock({ waitTime: 0 }))).toMatchObject(UNAVAILABLE);
});
