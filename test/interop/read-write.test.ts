import { expect } from 'vitest';
import { sleep, staysPending, within } from '../support/index.js';
import { SHORT_LEASE as lease } from './support/deployments.js';
import { DIRECTIONS, fleetTest, inBackground, woken } from './support/fleet.js';
import { MILLISECONDS } from './support/primitives.js';

const SIDES = ['Node', 'Java'];

async function expectWritersRefused(fleet) {
  for (const side of SIDES) expect(await fleet.party(side, 'write lock').tryAcquire(), side).toBeNull();
}

const READ_FOR = {
  Node: ({ node, name }, leaseTime) => node.getReadWriteLock(name).readLock().lock({ leaseTime }),
  Java: ({ java, name }, leaseTime) => java.open('ReadLock', name).lock(leaseTime, MILLISECONDS),
};

for (const [first, second] of DIRECTIONS) {
  for (const writer of SIDES) {
    fleetTest(
      `a ${second} reader outlasts a ${first} reader, then wakes a ${writer} writer`,
      async (fleet) => {
        const leaving = await fleet.party(first, 'read lock').acquire();
        const staying = await fleet.party(second, 'read lock').tryAcquire();
        await expectWritersRefused(fleet);
        await leaving.release();
        await expectWritersRefused(fleet);
        await fleet.expectWakeUp(fleet.party(writer, 'write lock'), () => staying.release());
      },
    );
  }

  fleetTest(`a renewed ${first} reader survives ${second} readers that come and go`, async (fleet) => {
    const staying = await fleet.party(first, 'read lock', { lease }).acquire();
    const visitor = fleet.party(second, 'read lock', { lease });
    for (let visit = 0; visit < 4; visit++) {
      const grant = await visitor.acquire();
      await sleep(lease / 2);
      await grant.release();
      await expectWritersRefused(fleet);
    }
    expect(staying.signal?.aborted).not.toBe(true);
    await staying.release();
    expect(await fleet.redis.exists(fleet.name)).toBe(0);
  });

  fleetTest(`a ${first} reader whose lease has ended does not outlast a ${second} reader`, async (fleet) => {
    await READ_FOR[first](fleet, 200);
    const live = await fleet.party(second, 'read lock').acquire();
    await fleet.expectWakeUp(fleet.party(first, 'write lock'), () => live.release());
  });

  fleetTest(`a ${first} writer's release wakes every waiting reader`, async (fleet) => {
    const held = await fleet.party(first, 'write lock').acquire();
    const readers = Promise.all(
      [second, second, second, first].map((side) => fleet.party(side, 'read lock').acquire()),
    );
    await fleet.asleep(readers);
    await held.release();
    await woken(readers);
  });
}

fleetTest("Node's downgrade wakes Java readers and keeps writers out", async (fleet) => {
  const lock = fleet.node.getReadWriteLock(fleet.name);
  const writing = await lock.writeLock().lock();
  await lock.readLock().lock();
  const readers = Promise.all([1, 2].map(() => fleet.party('Java', 'read lock').acquire()));
  await fleet.asleep(readers);
  await writing.unlock();
  for (const grant of await woken(readers)) await grant.release();
  await expectWritersRefused(fleet);
});

fleetTest("Java's silent downgrade lets a waiting Node reader in on its safety timer", async (fleet) => {
  const open = fleet.java.thread();
  await open('WriteLock', fleet.name).lock();
  await open('ReadLock', fleet.name).lock();
  const reader = fleet.party('Node', 'read lock').acquire();
  await fleet.asleep(reader);
  await open('WriteLock', fleet.name).unlock();
  await (await within(10_000, reader)).release();
  await expectWritersRefused(fleet);
});

fleetTest('a reader of each side that has re-entered survives the other', async (fleet) => {
  const ours = fleet.node.getReadWriteLock(fleet.name).readLock();
  const theirs = fleet.java.open('ReadLock', fleet.name);
  await ours.lock();
  await ours.lock();
  await theirs.lock();
  await theirs.lock();
  for (const reader of [ours, theirs, theirs]) {
    await reader.unlock();
    await expectWritersRefused(fleet);
  }
  await fleet.expectWakeUp(fleet.party('Java', 'write lock'), () => ours.unlock());
});

fleetTest('a waiting Node writer holds back Node readers only', async (fleet) => {
  const held = await fleet.party('Java', 'read lock').acquire();
  const writer = fleet.party('Node', 'write lock').acquire();
  await fleet.asleep(writer);
  expect(await fleet.party('Node', 'read lock').tryAcquire()).toBeNull();
  await (await fleet.party('Java', 'read lock').tryAcquire()).release();
  await held.release();
  await woken(writer);
});

// Java's watchdog sets the shared hash's TTL to its own timeout, even where that shortens it.
fleetTest("a Node reader's long fixed lease survives a Java reader's shorter watchdog", async (fleet) => {
  const client = fleet.connect({ watchdogTimeout: lease });
  const hold = await client.getReadWriteLock(fleet.name).readLock().lock({ leaseTime: '60s' });
  const visitor = await fleet.party('Java', 'read lock', { lease }).acquire();
  await sleep(lease);
  await visitor.release();
  const writer = inBackground(fleet.party('Java', 'write lock').acquire());
  expect(await staysPending(writer, 2 * lease)).toBe(true);
  await hold.unlock();
  await woken(writer);
});
