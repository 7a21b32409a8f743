import { RejectDuplicates } from 'latchwork';
import { describe, expect } from 'vitest';
import { startReplicated, startSentinel, toRedisOption } from '../../dev/topologies.js';
import { sleep, test, times, until } from '../support/index.js';
import { startWorker } from '../support/primitives.js';
import { TICK, UNAVAILABLE, callsOf, deploy, failureOf } from './support.js';

function submit(client, name, within, job) {
  const descriptor = RejectDuplicates({ client, name, within })({}, 'submit', { value: job });
  return descriptor.value();
}

const CALLS = [
  ['runOnce by tick', (client, name, job) => client.runOnce(name, { tick: TICK }, job)],
  ['runOnce within', (client, name, job) => client.runOnce(name, { within: '1m' }, job)],
  ['@RejectDuplicates', (client, name, job) => submit(client, name, undefined, job)],
  ['@RejectDuplicates within', (client, name, job) => submit(client, name, '1m', job)],
] as const;

/** Four pods that have seen the replica, and have been idle since. */
function idlePods(start, options) {
  return times(4, async () => {
    const client = start.client(options);
    await client.getLock('warm-up').withLock(() => {});
    return client;
  });
}

describe.concurrent('a skip rests on a start that the replica has', () => {
  test.for([
    ['a plain address', startReplicated],
    ['Sentinel', startSentinel],
  ] as const)(
    'on %s, somebody runs the tick after the only replica was killed',
    async ([, startTopology], { start, name }) => {
      const topology = await deploy(start, startTopology({ replicas: 1 }));
      const pods = await idlePods(start, { redis: toRedisOption(topology.address) });
      await topology.failReplica('crash');
      await sleep(2000);
      const outcomes = await times(4, (pod) => pods[pod].runOnce(name, { tick: TICK }, () => {}));
      expect(outcomes.map(({ ran }) => ran).sort()).toEqual([false, false, false, true]);
    },
  );

  test.for(CALLS)(
    '%s: while nothing is acknowledged, nobody is told of a run',
    async ([, call], { start, name }) => {
      const topology = await deploy(start, startReplicated());
      const pods = await idlePods(start, { redis: topology.url, replicaAck: 1, outageTimeout: 1500 });
      await topology.failReplica('freeze');
      const failures = await times(4, (pod) => failureOf(call(pods[pod], name, () => expect.unreachable())));
      for (const failure of failures) expect(failure).toMatchObject(UNAVAILABLE);
    },
  );

  test('a caller that dies before the acknowledgement leaves the tick to another', async ({
    start,
    name,
  }) => {
    const topology = await deploy(start, startReplicated());
    const worker = await startWorker(start, topology.url, { replicaAck: 1 });
    const { rejoin } = await topology.failReplica('freeze');
    const waits = () => callsOf(topology.nodes[0], 'wait');
    const earlierWaits = await waits();
    void worker.run('hold', { kind: 'once', name, schedule: { tick: TICK } });
    await until(async () => (await waits()) > earlierWaits);
    await worker.kill();
    await rejoin();
    const outcome = await start.client({ redis: topology.url }).runOnce(name, { tick: TICK }, () => 'done');
    expect(outcome).toEqual({ ran: true, value: 'done' });
  });
});
