import { expect } from 'vitest';
import { sleep, until, within } from '../support/index.js';
import { SHORT_LEASE } from './support/deployments.js';
import { DIRECTIONS, fleetTest, inBackground, woken } from './support/fleet.js';
import { MILLISECONDS } from './support/primitives.js';

const queueOf = ({ redis, name }) => redis.lrange(`redisson_lock_queue:{${name}}`, 0, -1);

/** Calls `wait`, and resolves once the queue has grown by its entry. */
async function join(fleet, wait) {
  const { length } = await queueOf(fleet);
  const waiting = inBackground(wait());
  await until(async () => (await queueOf(fleet)).length > length);
  return { waiting };
}

/** Queues a waiter of each of `sides`. Each holds for `holdTime`, and `served` tells their order. */
async function enqueue(fleet, sides, holdTime = 0) {
  const order = [];
  const waiters = [];
  for (const [place, side] of sides.entries()) {
    const visit = async () => {
      const grant = await fleet.party(side, 'fair lock').acquire();
      order.push(place);
      await sleep(holdTime);
      await grant.release();
    };
    waiters.push((await join(fleet, visit)).waiting);
  }
  return { served: inBackground(Promise.all(waiters).then(() => order)) };
}

const GIVE_UP = {
  Node: ({ node, name }, waitTime) => node.getFairLock(name).tryLock({ waitTime }),
  Java: ({ java, name }, waitTime) => java.open('FairLock', name).tryLock(waitTime, MILLISECONDS),
};

for (const [first, second] of DIRECTIONS) {
  const mixed = [second, first, first, second, second, first, second, first];

  fleetTest(`a mixed queue behind a ${first} holder is served in order of arrival`, async (fleet) => {
    const held = await fleet.party(first, 'fair lock').acquire();
    const { served } = await enqueue(fleet, mixed);
    await held.release();
    expect(await within(3000, served)).toEqual([...mixed.keys()]);
    expect(
      await fleet.redis.exists(
        `redisson_lock_queue:{${fleet.name}}`,
        `redisson_lock_timeout:{${fleet.name}}`,
      ),
    ).toBe(0);
  });

  // Each Java grant takes five minutes off every deadline in the queue, and evicts those that are then past.
  fleetTest(`a mixed queue keeps its order while ${first} holds for several leases`, async (fleet) => {
    const held = await fleet.party(first, 'fair lock', { lease: SHORT_LEASE }).acquire();
    const { served } = await enqueue(fleet, mixed);
    await sleep(4 * SHORT_LEASE);
    await held.release();
    expect(await within(3000, served)).toEqual([...mixed.keys()]);
  });

  fleetTest(`a ${first} waiter that gives up costs those behind it nothing`, async (fleet) => {
    const held = await fleet.party(second, 'fair lock').acquire();
    const { waiting } = await join(fleet, () => GIVE_UP[first](fleet, 2500));
    const { served } = await enqueue(fleet, [second, first, second]);
    expect(await waiting).toBeFalsy();
    await until(async () => (await queueOf(fleet)).length === 3);
    await held.release();
    expect(await within(2000, served)).toEqual([0, 1, 2]);
  });

  fleetTest(`${second}'s tryLock does not overtake a ${first} waiter`, async (fleet) => {
    const held = await fleet.party(second, 'fair lock').acquire();
    const overtaker = fleet.party(second, 'fair lock');
    const { waiting } = await join(fleet, () => fleet.party(first, 'fair lock').acquire());
    await held.release();
    expect(await overtaker.tryAcquire()).toBeNull();
    await woken(waiting);
    expect(await queueOf(fleet)).toEqual([]);
  });
}

fleetTest(
  'Node waiters keep their places behind a Java waiter that would wait for an hour',
  async (fleet) => {
    const held = await fleet.party('Node', 'fair lock').acquire();
    const patient = fleet.java.open('FairLock', fleet.name);
    const { waiting } = await join(fleet, () =>
      patient.tryLock(3_600_000, MILLISECONDS).then(() => patient.unlock()),
    );
    const { served } = await enqueue(fleet, ['Node', 'Node', 'Java']);
    await sleep(2500);
    await held.release();
    await woken(waiting);
    expect(await within(2000, served)).toEqual([0, 1, 2]);
  },
);

fleetTest('Java alone gets past a killed Node waiter in seconds', async (fleet) => {
  const { start, deployment, name } = fleet;
  const held = await fleet.party('Java', 'fair lock', { lease: SHORT_LEASE }).acquire();
  const plan = { address: deployment.address, lease: SHORT_LEASE, targets: [{ kind: 'fair lock', name }] };
  const child = start.child(new URL('support/holder.ts', import.meta.url), { args: [JSON.stringify(plan)] });
  await until(async () => (await queueOf(fleet)).length === 1);
  const { served } = await enqueue(fleet, ['Java']);
  await child.kill();
  await held.release();
  expect(await within(15_000, served)).toEqual([0]);
});
