import { readFileSync } from 'node:fs';
import { LockLostError } from 'latchwork';
import { describe, expect } from 'vitest';
import { startCluster, startReplicated, startSentinel } from '../../dev/topologies.js';
import { startPod } from '../compatibility/pods.js';
import { deferred, inNewFlow, sleep, test, times, until } from '../support/index.js';
import { enter, take } from '../support/primitives.js';
import { QUICK_FAILOVER, deploy, promptly } from './support.js';

const KEPT = { keepFor: '5m' };
const LONG = { leaseTime: '5m' };
const never = () => expect.unreachable('the work ran again');

/** Uses every operation of both, renewals aside. */
async function expectBothWork(first, second, name: string) {
  const runner = enter((work) =>
    first.singleFlight(name, KEPT, (context) => work(context).then(() => 'shared')),
  );
  await (await runner.inside).extend('1m');
  const waiters = times(6, (at) => [first, second][at % 2].singleFlight(name, never));
  await sleep(200);
  await runner.leave();
  expect(await promptly(waiters)).toEqual(Array(6).fill('shared'));

  const hold = await take(first.getFencedLock(name));
  const adopted = await second.adopt(await hold.transfer(LONG));
  expect(adopted.token).toBe(hold.token);
  await adopted.unlock();
}

describe.concurrent('shared results and tickets', () => {
  for (const [title, startTopology] of Object.entries({ Sentinel: startSentinel, Cluster: startCluster })) {
    test(`work on ${title}, and what was given out survives a failover`, async ({ start, name }) => {
      const topology = await deploy(start, startTopology(QUICK_FAILOVER));
      const [first, second] = [1, 2].map(() =>
        start.client({ redis: topology.redis, outageTimeout: 60_000 }),
      );
      for (const each of ['plain', '{tag}x', 'a{b', 'a}b', 'a{}b']) await expectBothWork(first, second, each);

      const [kept, running, passed, adopted] = [1, 2, 3, 4].map((at) => `{${name}}:${at}`);
      const runner = enter((work) =>
        first.singleFlight(running, (context) => work(context).then(() => 'late')),
      );
      await runner.inside;
      const waiter = second.singleFlight(running, never);
      const spent = await (await take(first.getLock(adopted))).transfer(LONG);
      const hold = await take(first.getLock(passed));
      await topology.lagReplication(300, name);
      const [, ticket, adoptedHold] = await Promise.all([
        first.singleFlight(kept, KEPT, () => 'kept'),
        hold.transfer(LONG),
        inNewFlow(() => second.adopt(spent)),
      ]);
      await (await topology.depose('crash', name)).rejoin();

      expect(await second.singleFlight(kept, never)).toBe('kept');
      await expect(first.adopt(spent)).rejects.toThrow(LockLostError);
      await adoptedHold.unlock();
      await (await second.adopt(ticket)).unlock();
      expect([await runner.leave(), await waiter]).toEqual(['late', 'late']);
    });
  }

  test('nothing is given out before a lagging replica has it, to the runner or to a reader', async ({
    start,
    name,
  }) => {
    const topology = await deploy(start, startReplicated({ proxied: true }));
    const [primary, replica] = topology.nodes.map(({ admin }) => admin);
    const [first, second] = [1, 2].map(() => start.client({ redis: topology.url }));
    await second.singleFlight('warm', () => {});
    await topology.lagReplication(300);
    const record = `latchwork_flight:{${name}}`;
    const expectReplicated = async () => expect(await replica.hexists(record, 'outcome')).toBe(1);
    const done = deferred();
    const run = first.singleFlight(name, KEPT, () => done.resolve()).then(expectReplicated);
    await done.promise;
    await until(() => primary.hexists(record, 'outcome'));
    await Promise.all([run, second.singleFlight(name, never).then(expectReplicated)]);

    const ticket = await (await take(first.getLock(name))).transfer(LONG);
    expect(await replica.hkeys(name)).toEqual([expect.stringMatching(/^ticket:/)]);
    await second.adopt(ticket);
    expect(await replica.hkeys(name)).toEqual([expect.stringContaining(`:${process.pid}:`)]);
  });

  test('need no rights beyond the documented ACL line', async ({ start, name }) => {
    const server = await start.server();
    const [, rules] = /^ACL SETUSER latchwork (.*)$/m.exec(readFileSync('docs/operations.md', 'utf8'));
    const admin = start.raw(server.url);
    // One at a time, since an older server refuses the commands that it does not know.
    for (const rule of rules.split(' ')) {
      await admin
        .call('ACL', 'SETUSER', 'latchwork', rule)
        .catch(({ message }) => expect(message).toMatch(/Unknown command/));
    }
    const redis = server.url.replace('//', '//latchwork:PASSWORD@');
    const [first, second] = [1, 2].map(() => start.client({ redis, keyPrefix: 'locks:' }));
    await expectBothWork(first, second, name);
  });

  test('a pod of release 0.1.0 takes a ticket or a runner for a holder, and is woken after it', async ({
    start,
    name,
  }) => {
    const topology = await deploy(start, startReplicated({ replicas: 0 }));
    const client = start.client({ redis: topology.url });
    const pod = await startPod(start, 'old', topology.address);
    async function expectKeptOutUntil(release: () => Promise<unknown>) {
      await expect(pod.ask('enter', 'lock', name, { waitTime: 0 })).rejects.toMatchObject({
        code: 'LOCK_TIMEOUT',
      });
      expect((await pod.ask('inspect', name)).holders).toHaveLength(1);
      const waiting = pod.ask('enter', 'lock', name);
      await sleep(200);
      await release();
      await promptly(waiting);
      await pod.ask('leave', name);
    }
    const ticket = await (await take(client.getLock(name))).transfer(LONG);
    await expectKeptOutUntil(async () => (await client.adopt(ticket)).unlock());
    const runner = enter((work) => client.singleFlight(name, work));
    await runner.inside;
    await expectKeptOutUntil(runner.leave);
  });
});
