import { expect } from 'vitest';
import { sleep, times, until } from '../support/index.js';
import { DIRECTIONS, fleetTest, woken } from './support/fleet.js';
import { SEMAPHORE_KINDS } from './support/primitives.js';

/** The two libraries give these objects' methods the same names. */
const open = ({ node, java, name }, side, kind) =>
  side === 'Java' ? java.open(kind, name) : node[`get${kind}`](name);

for (const [first, second] of DIRECTIONS) {
  const both = (fleet, kind) => [open(fleet, first, kind), open(fleet, second, kind)];

  fleetTest(`semaphore: ${second} sees every change that ${first} makes to the count`, async (fleet) => {
    const [one, other] = both(fleet, 'Semaphore');
    expect(await one.trySetPermits(5)).toBe(true);
    expect(await other.trySetPermits(9)).toBe(false);
    await one.acquire(3);
    expect(await other.availablePermits()).toBe(2);
    expect(await other.tryAcquire(3)).toBe(false);
    await other.release(3);
    await one.addPermits(2);
    expect(await other.drainPermits()).toBe(7);
    expect(await one.availablePermits()).toBe(0);
  });

  for (const method of ['trySetPermits', 'release', 'addPermits']) {
    fleetTest(`semaphore: ${first}'s ${method}(3) wakes three ${second} waiters`, async (fleet) => {
      const waiters = times(3, () => open(fleet, second, 'Semaphore').acquire());
      await fleet.asleep(waiters);
      await open(fleet, first, 'Semaphore')[method](3);
      await woken(waiters);
      expect(await fleet.redis.get(fleet.name)).toBe('0');
    });
  }

  for (const kind of SEMAPHORE_KINDS) {
    fleetTest(`${kind}: three ${first} releases at once wake three ${second} waiters`, async (fleet) => {
      await fleet.prepare(kind, { permits: 3 });
      const grants = await times(3, () => fleet.party(first, kind).acquire());
      const waiters = times(3, () => fleet.party(second, kind).acquire());
      await fleet.asleep(waiters);
      await Promise.all(grants.map((grant) => grant.release()));
      await woken(waiters);
    });
  }

  fleetTest(
    `expirable semaphore: ${second} counts ${first}'s permit, and releases it by id`,
    async (fleet) => {
      const [one, other] = both(fleet, 'PermitExpirableSemaphore');
      await one.trySetPermits(2);
      const permit = await one.acquire();
      expect([await other.availablePermits(), await other.acquiredPermits()]).toEqual([1, 1]);
      await other.setPermits(4);
      expect(await one.availablePermits()).toBe(3);
      await other.release(permit.id ?? permit);
      expect([await one.availablePermits(), await one.acquiredPermits()]).toEqual([4, 0]);
    },
  );

  fleetTest(`expirable semaphore: ${first}'s setPermits wakes ${second}`, async (fleet) => {
    const [one] = both(fleet, 'PermitExpirableSemaphore');
    await one.trySetPermits(1);
    await one.acquire();
    await fleet.expectWakeUp(fleet.party(second, 'expirable semaphore'), () => one.setPermits(2));
  });

  fleetTest(`latch: ${first}'s last countDown opens it for both sides`, async (fleet) => {
    const [one, other] = both(fleet, 'CountDownLatch');
    expect(await other.trySetCount(2)).toBe(true);
    expect(await one.trySetCount(5)).toBe(false);
    const waiters = [first, second, first, second].map((side) => open(fleet, side, 'CountDownLatch').await());
    await other.countDown();
    await fleet.asleep(Promise.race(waiters));
    expect([await one.getCount(), await other.getCount()]).toEqual([1, 1]);
    await one.countDown();
    await woken(Promise.all(waiters));
    expect(await other.getCount()).toBe(0);
    expect(await other.trySetCount(1)).toBe(true);
  });
}

fleetTest('Node waits for a Java permit that never expires', async (fleet) => {
  const theirs = open(fleet, 'Java', 'PermitExpirableSemaphore');
  await theirs.trySetPermits(1);
  const id = await theirs.acquire();
  await fleet.expectWakeUp(fleet.party('Node', 'expirable semaphore'), () => theirs.release(id));
});

fleetTest('a lapsed Node permit that Java has reclaimed is not credited twice', async (fleet) => {
  const [ours, theirs] = ['Node', 'Java'].map((side) => open(fleet, side, 'PermitExpirableSemaphore'));
  await ours.trySetPermits(1);
  const permit = await ours.acquire({ leaseTime: 1000 });
  await theirs.acquire();
  await permit.release().catch((error) => expect(error.code).toBe('LOCK_LOST'));
  expect([await theirs.availablePermits(), await ours.availablePermits()]).toEqual([0, 0]);
});

fleetTest('a leased permit does not bring back a semaphore that Java has deleted', async (fleet) => {
  await fleet.prepare('semaphore');
  const grant = await fleet.party('Node', 'leased semaphore').acquire();
  const theirs = open(fleet, 'Java', 'Semaphore');
  await theirs.delete();
  await grant.release().catch((error) => expect(error.code).toBe('LOCK_LOST'));
  expect(await theirs.trySetPermits(2)).toBe(true);
  expect(await open(fleet, 'Node', 'Semaphore').availablePermits()).toBe(2);
});

for (const [deleter, waiter] of DIRECTIONS) {
  fleetTest(`latch: ${deleter}'s delete frees a ${waiter} waiter`, async (fleet) => {
    const latch = open(fleet, deleter, 'CountDownLatch');
    await latch.trySetCount(1);
    const waiting = open(fleet, waiter, 'CountDownLatch').await();
    await fleet.asleep(waiting);
    await latch.delete();
    await woken(waiting);
  });
}

fleetTest('latch: a count of zero from Java is open for Node', async (fleet) => {
  await open(fleet, 'Java', 'CountDownLatch').trySetCount(0);
  expect(await open(fleet, 'Node', 'CountDownLatch').await({ waitTime: 0 })).toBe(true);
});

fleetTest("Node's permits do not outlive the TTL that Java gave their semaphore", async (fleet) => {
  const [ours, theirs] = ['Node', 'Java'].map((side) => open(fleet, side, 'PermitExpirableSemaphore'));
  await theirs.trySetPermits(3);
  await theirs.expire({ millis: 2000 });
  await ours.acquire(2, { leaseTime: 4000 });
  await until(async () => !(await fleet.redis.exists(fleet.name)));
  await sleep(10);
  await theirs.trySetPermits(3);
  expect([await theirs.getPermits(), await theirs.availablePermits()]).toEqual([3, 3]);
});

fleetTest("each side reads and prolongs the other's leases", async (fleet) => {
  const [ours, theirs] = ['Node', 'Java'].map((side) => open(fleet, side, 'PermitExpirableSemaphore'));
  await ours.setPermits(4);
  const endless = await theirs.acquire();
  const leased = await theirs.acquire(60, 'SECONDS');
  const ids = (await ours.acquire(2, { leaseTime: '1m' })).map(({ id }) => id);
  expect([await ours.getLeaseTime(endless), await ours.getPermits()]).toEqual([Infinity, 4]);
  expect(await ours.updateLeaseTime(leased, '1h')).toBe(true);
  expect(await theirs.getLeaseTime(leased)).toBeGreaterThan(3_000_000);
  expect(await theirs.updateLeaseTime(ids[0], 1, 'HOURS')).toBe(true);
  expect(await ours.getLeaseTime(ids[0])).toBeGreaterThan(3_000_000);
  await theirs.release(ids);
  expect(await ours.availablePermits()).toBe(2);
});

fleetTest('latch: Java goes on waiting through a failure, until the next round opens', async (fleet) => {
  const [ours, theirs] = ['Node', 'Java'].map((side) => open(fleet, side, 'CountDownLatch'));
  await ours.trySetCount(2, { expiresIn: '1h' });
  const waiting = open(fleet, 'Java', 'CountDownLatch').await();
  await ours.countDown('a');
  await ours.fail('no');
  await ours.countDown('b');
  await fleet.asleep(waiting);
  expect([await theirs.getCount(), await ours.trySetCount(2)]).toEqual([1, true]);
  await ours.countDown('a');
  await theirs.countDown();
  await woken(waiting);
});
