import { describe, expect } from 'vitest';
import { startCluster, startReplicated, startSentinel } from '../../dev/topologies.js';
import { aborted, sleep, staysPending, test, until, within } from '../support/index.js';
import { TICK, UNAVAILABLE, deploy, failureOf, forEachPrimitive, outcomeOf } from './support.js';

const TWO_REPLICAS = { replicas: 2, proxied: true, failureTimeout: 2500 };

for (const [title, startTopology] of Object.entries({ Sentinel: startSentinel, Cluster: startCluster })) {
  test(`on ${title}, a partition with a replica on each side leaves one holder`, async ({ start, name }) => {
    const topology = await deploy(start, startTopology(TWO_REPLICAS));
    const route = await topology.route();
    const options = { watchdogTimeout: 4000, outageTimeout: 60_000 };
    const [cutOff, newcomer] = [1, 2].map(() => start.client({ redis: route.redis, ...options }));
    const tagged = `{${name}}`;
    const holds = await forEachPrimitive(tagged, ({ of }) => of(cutOff).lock());
    // Cluster lists a replica once it has heard that the replica holds data.
    if (title === 'Cluster') await sleep(TWO_REPLICAS.failureTimeout);

    const partition = await topology.partition([route], name);
    const stop = new AbortController();
    const granted: string[] = [];
    const attempts = Object.entries({ cutOff, newcomer }).flatMap(([who, client]) => [
      outcomeOf(
        client.getLock(`${who}:${tagged}`).withLock({ signal: stop.signal }, () => granted.push(who)),
      ),
      outcomeOf(client.runOnce(`${who}:once:${tagged}`, { tick: TICK }, () => granted.push(`${who}'s tick`))),
    ]);
    await partition.replaced();

    const other = start.client({ redis: (await topology.route()).redis, ...options });
    await forEachPrimitive(tagged, ({ rivalOf }) => rivalOf(other).lock());
    expect(holds.filter(({ signal }) => !signal.aborted)).toHaveLength(0);
    await sleep(2 * TWO_REPLICAS.failureTimeout);
    expect(granted).toEqual([]);
    stop.abort();
    await Promise.all([cutOff.close({ grace: 0 }), newcomer.close({ grace: 0 }), ...attempts]);
  });
}

describe.concurrent('with two replicas', () => {
  test('a grant returns only once both have it', async ({ start, name }) => {
    const topology = await deploy(start, startReplicated({ replicas: 2 }));
    const lock = start.client({ redis: topology.url }).getLock(name);
    await lock.withLock(() => {});
    const { replica, rejoin } = await topology.failReplica('freeze');
    const locking = lock.lock();
    expect(await staysPending(locking, 500)).toBe(true);
    await rejoin();
    await locking;
    expect(await replica.admin.exists(name)).toBe(1);
  });

  test('one that was left out is waited for again once it is back', async ({ start, name }) => {
    const topology = await deploy(start, startReplicated({ replicas: 2 }));
    const lock = start.client({ redis: topology.url }).getLock(name);
    await lock.withLock(() => {});
    const { replica, rejoin } = await topology.failReplica('freeze');
    await within(
      4000,
      lock.withLock(() => {}),
    );
    await rejoin();
    await sleep(1500);
    await lock.withLock(() => {});
    await replica.server.pause();
    expect(await staysPending(outcomeOf(lock.lock()), 500)).toBe(true);
  });

  test('one that was left out ends the holds when Sentinel goes out of reach', async ({ start, name }) => {
    const topology = await deploy(start, startSentinel({ replicas: 2 }));
    const route = await topology.route();
    const lock = start.client({ redis: route.redis, watchdogTimeout: 4000 }).getLock(name);
    await topology.failReplica('crash');
    const { signal } = await lock.lock();
    for (const sentinel of topology.sentinels) route.proxyOf(sentinel).blackHole();
    expect(await within(9000, aborted(signal))).toMatchObject({ code: 'LOCK_LOST' });
  });
});

describe.concurrent('when the replica stops, and three sentinels are left', () => {
  async function remembering(start, total: number) {
    const topology = await deploy(start, startSentinel());
    // A sentinel remembers every peer that it has heard from.
    const [primary] = topology.nodes;
    for (let peer = 3; peer < total; peer++) {
      const gone = await start.server();
      await gone.stop();
      const hello = `127.0.0.1,${gone.port},${String(peer).repeat(40)},0,main,127.0.0.1,${primary.port},0`;
      await primary.admin.publish('__sentinel__:hello', hello);
    }
    for (const { admin } of topology.sentinels) {
      await until(async () => (await admin.call('SENTINEL', 'SENTINELS', 'main')).length === total - 1);
    }
    const lock = start.client({ redis: topology.redis, outageTimeout: 2000 }).getLock('job');
    await lock.withLock(() => {});
    await topology.failReplica('crash');
    return { topology, lock };
  }

  test('of six, grants resume: the other three could not elect anyone', async ({ start }) => {
    const { lock } = await remembering(start, 6);
    expect(await lock.withLock(() => 'in')).toBe('in');
  });

  test('of seven, the error says what to do, and that works', async ({ start }) => {
    const { topology, lock } = await remembering(start, 7);
    const message = expect.stringMatching(/3 of the 7 sentinels.*SENTINEL RESET main/);
    expect(await failureOf(lock.lock())).toMatchObject({ ...UNAVAILABLE, message });
    for (const { admin } of topology.sentinels) await admin.call('SENTINEL', 'RESET', 'main');
    expect(await lock.withLock(() => 'in')).toBe('in');
  });
});
