// During a rolling upgrade, pods of release 0.1.0 and of the working tree exclude and wake each other.
import { afterAll, beforeAll, describe, expect, vi } from 'vitest';
import { type Topology, startCluster, startReplicated } from '../../dev/topologies.js';
import { promptly } from '../contract/stage.js';
import { Resources, staysPending, test, until } from '../support/index.js';
import { type Pod, startPod } from './pods.js';

const BUSY = { code: 'LOCK_TIMEOUT' };
const DUPLICATE = { code: 'DUPLICATE_CALL' };
/** What the holder takes, and what the other pod waits for. */
const CONTESTS = [
  ...['lock', 'fair', 'fenced', 'write', 'multi', 'red', 'leased', 'expirable', 'counted'].map((it) => [
    it,
    it,
  ]),
  ['read', 'write'],
  ['write', 'read'],
  ['multi', 'lock'],
  ['lock', 'multi'],
  ['leased', 'counted'],
  ['counted', 'leased'],
];
const DEPLOYMENTS = { 'one server': () => startReplicated({ replicas: 0 }), Cluster: () => startCluster() };

for (const [title, deploy] of Object.entries(DEPLOYMENTS)) {
  describe.concurrent(`old and new pods on ${title}`, () => {
    const resources = new Resources();
    let servers, oldPod: Pod, newPod: Pod;

    beforeAll(async () => {
      const topology: Topology = resources.own(await deploy(), (it) => it.stop());
      const voterUrls = (await Promise.all([1, 2, 3].map(() => resources.server()))).map(({ url }) => url);
      servers = [...topology.nodes.map(({ admin }) => admin), ...voterUrls.map((url) => resources.raw(url))];
      [oldPod, newPod] = await Promise.all(
        (['old', 'new'] as const).map((build) => startPod(resources, build, topology.address, voterUrls)),
      );
    });
    afterAll(() => resources.dispose());

    const bothWays = (name: string, check: (first: Pod, second: Pod, name: string) => Promise<void>) =>
      Promise.all([check(oldPod, newPod, `${name}:a`), check(newPod, oldPod, `${name}:b`)]);

    async function isListenedTo(name: string) {
      const lists = servers.flatMap((redis) =>
        // Redis 6.2 has no sharded channels.
        ['CHANNELS', 'SHARDCHANNELS'].map((kind) => redis.call('PUBSUB', kind).catch(() => [])),
      );
      return (await Promise.all(lists)).flat().some((channel) => channel.includes(name));
    }

    /** The waiter sleeps until `release`, and is then woken: unwoken, it would ask again only after 5 s. */
    async function expectWoken(name: string, waiting: Promise<unknown>, release: () => Promise<unknown>) {
      await until(() => isListenedTo(name));
      expect(await staysPending(waiting, 100)).toBe(true);
      await release();
      return promptly(waiting);
    }

    for (const [held, wanted] of CONTESTS) {
      test(`${held} keeps ${wanted} out, and its release wakes the waiter`, ({ name }) =>
        bothWays(name, async (holder, waiter, name) => {
          await holder.ask('enter', held, name);
          await expect(waiter.ask('enter', wanted, name, { waitTime: 0 })).rejects.toMatchObject(BUSY);
          await expectWoken(name, waiter.ask('enter', wanted, name), () => holder.ask('leave', name));
          await expect(holder.ask('enter', held, name, { waitTime: 0 })).rejects.toMatchObject(BUSY);
          await waiter.ask('leave', name);
          await promptly(holder.ask('enter', held, name));
          await holder.ask('leave', name);
        }));
    }

    test('readers share', ({ name }) =>
      bothWays(name, async (first, second, name) => {
        for (const pod of [first, second]) await pod.ask('enter', 'read', name, { waitTime: 0 });
        await first.ask('leave', name);
        await expect(first.ask('enter', 'write', name, { waitTime: 0 })).rejects.toMatchObject(BUSY);
        await second.ask('leave', name);
        await first.ask('enter', 'write', name, { waitTime: 0 });
      }));

    test('a fair lock has one queue', ({ name }) =>
      bothWays(name, async (first, second, name) => {
        const queueIs = (...pods: Pod[]) =>
          vi.waitFor(
            async () =>
              expect((await first.ask('inspect', name)).queue.map(({ pid }) => pid)).toEqual(
                pods.map(({ pid }) => pid),
              ),
            5000,
          );
        await first.ask('enter', 'fair', name);
        const ahead = second.ask('enter', 'fair', name);
        await queueIs(second);
        const behind = first.ask('enter', 'fair', name);
        await queueIs(second, first);
        await expectWoken(name, ahead, () => first.ask('leave', name));
        await expectWoken(name, behind, () => second.ask('leave', name));
      }));

    test('fencing tokens rise from pod to pod', async ({ name }) => {
      let last = 0;
      for (const pod of [oldPod, newPod, oldPod, newPod]) {
        const { token } = await pod.ask('enter', 'fenced', name);
        await pod.ask('leave', name);
        expect(token).toBeGreaterThan(last);
        last = token;
      }
    });

    test('a permit is given back by its id', ({ name }) =>
      bothWays(name, async (first, second, name) => {
        await first.ask('expirable', name, {}, 'trySetPermits', 1);
        const id = await first.ask('takePermit', name);
        await expectWoken(name, first.ask('takePermit', name), () =>
          second.ask('expirable', name, {}, 'release', id),
        );
      }));

    test('a latch opens when both have counted down', ({ name }) =>
      bothWays(name, async (first, second, name) => {
        expect(await first.ask('latch', name, 'trySetCount', 2)).toBe(true);
        expect(await second.ask('latch', name, 'trySetCount', 5)).toBe(false);
        const waiting = first.ask('latch', name, 'await');
        await first.ask('latch', name, 'countDown');
        expect(await expectWoken(name, waiting, () => second.ask('latch', name, 'countDown'))).toBe(true);
      }));

    test('an old pod sees an election as a fenced lock, and can stand by taking it', async ({ name }) => {
      const first = await newPod.ask('enter', 'lead', name);
      expect(await oldPod.ask('inspect', name)).toMatchObject({
        kind: 'fenced',
        holders: [{ pid: newPod.pid }],
      });
      const second = await expectWoken(name, oldPod.ask('enter', 'fenced', name), () =>
        newPod.ask('leave', name),
      );
      expect(second.token).toBeGreaterThan(first.token);
      expect(await newPod.ask('leader', name)).toMatchObject({
        pid: oldPod.pid,
        token: second.token,
        label: null,
      });
      const third = newPod.ask('enter', 'lead', name);
      expect(await staysPending(third)).toBe(true);
      await oldPod.ask('leave', name);
      expect((await promptly(third)).token).toBeGreaterThan(second.token);
    });

    test('an old waiter takes neither a failure nor the next round for an opening', async ({ name }) => {
      await newPod.ask('latch', name, 'trySetCount', 1);
      const waiting = oldPod.ask('latch', name, 'await');
      expect(await staysPending(waiting, 300)).toBe(true);
      await newPod.ask('latch', name, 'fail', 'no');
      expect(await newPod.ask('latch', name, 'trySetCount', 2)).toBe(true);
      await newPod.ask('latch', name, 'countDown', 'a');
      expect(await expectWoken(name, waiting, () => oldPod.ask('latch', name, 'countDown'))).toBe(true);
    });

    test('a job runs once a tick, and once an interval', ({ name }) =>
      bothWays(name, async (first, second, name) => {
        const tick = Math.floor(Date.now() / 1000) * 1000;
        expect(await first.ask('enter', 'runOnce', name, { tick })).toEqual({ entered: true });
        expect(await second.ask('runOnce', name, { tick })).toBe(false);
        await first.ask('leave', name);
        expect(await second.ask('runOnce', name, { tick })).toBe(false);
        expect(await second.ask('runOnce', name, { tick: tick + 1000 })).toBe(true);
        expect(await first.ask('runOnce', name, { tick: tick + 1000 })).toBe(false);

        expect(await first.ask('runOnce', `${name}:within`, { within: '1m' })).toBe(true);
        expect(await second.ask('runOnce', `${name}:within`, { within: '1m' })).toBe(false);
      }));

    test('a call that waits for a success counts an old run, and an old pod counts its run', async ({
      name,
    }) => {
      const waiting = { within: '1m', waitTime: '10s' };
      expect(await oldPod.ask('runOnce', name, { within: '1m' })).toBe(true);
      expect(await newPod.ask('runOnce', name, waiting)).toBe(false);
      expect(await newPod.ask('runOnce', `${name}:new`, waiting)).toBe(true);
      expect(await oldPod.ask('runOnce', `${name}:new`, { within: '1m' })).toBe(false);
    });

    test('@RejectDuplicates refuses a call that runs, or has run, in the other pod', ({ name }) =>
      bothWays(name, async (first, second, name) => {
        await first.ask('enter', 'submit', name);
        await expect(second.ask('enter', 'submit', name)).rejects.toMatchObject(DUPLICATE);
        await first.ask('leave', name);
        await second.ask('submitOnce', name);
        await expect(first.ask('submitOnce', name)).rejects.toMatchObject(DUPLICATE);
      }));
  });
}
