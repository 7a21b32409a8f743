import { KeyConflictError } from 'latchwork';
import { expect } from 'vitest';
import { sleep, times, within } from '../support/index.js';
import { DIRECTIONS, fleetTest } from './support/fleet.js';

const HOUR = 3_600_000;

/** The two libraries give these methods the same names, and differ in how a rate is set. */
function open({ node, java, name }, side) {
  const limiter = side === 'Java' ? java.open('RateLimiter', name) : node.getRateLimiter(name);
  const trySet = (rate, per) =>
    side === 'Java' ? limiter.trySetRate('OVERALL', rate, { millis: per }) : limiter.trySetRate(rate, per);
  return { limiter, trySet };
}

for (const [first, second] of DIRECTIONS) {
  fleetTest(`rate limiter: ${second} counts what ${first} sets and takes`, async (fleet) => {
    const [one, other] = [open(fleet, first), open(fleet, second)];
    expect(await one.trySet(1000, HOUR)).toBe(true);
    expect(await other.trySet(9, HOUR)).toBe(false);
    for (const permits of [300, 299]) await one.limiter.acquire(permits);
    expect(await other.limiter.availablePermits()).toBe(401);
    expect(await other.limiter.tryAcquire(402)).toBe(false);
    expect(await other.limiter.tryAcquire(401)).toBe(true);
    expect(await one.limiter.tryAcquire(1)).toBe(false);
    expect(await other.limiter.delete()).toBe(true);
    expect(await one.trySet(1, HOUR)).toBe(true);
    expect(await other.limiter.tryAcquire(1)).toBe(true);
  });

  fleetTest(`rate limiter: ${first}'s permits return to a ${second} waiter, and not early`, async (fleet) => {
    const [one, other] = [open(fleet, first), open(fleet, second)];
    await one.trySet(70_000, 800);
    const before = performance.now();
    await times(2, () => one.limiter.acquire(35_000));
    await within(4000, other.limiter.acquire(69_999));
    // Java rounds its clock down to a millisecond.
    expect(performance.now() - before).toBeGreaterThan(799);
    expect(await one.limiter.tryAcquire(2)).toBe(false);
  });
}

fleetTest('rate limiter: Java uses and keeps alive one that Node made from options', async (fleet) => {
  await fleet.node.getRateLimiter(fleet.name, { rate: 3, per: '1m' }).acquire(2);
  const { limiter } = open(fleet, 'Java');
  expect([await limiter.tryAcquire(2), await limiter.tryAcquire(1)]).toEqual([false, true]);
  for (const key of [fleet.name, `{${fleet.name}}:value`, `{${fleet.name}}:permits`]) {
    expect(await fleet.redis.pttl(key)).toBeGreaterThan(60_000);
  }
});

fleetTest("rate limiter: Node's options change Java's rate, and add no expiry", async (fleet) => {
  const { limiter, trySet } = open(fleet, 'Java');
  await trySet(3, HOUR);
  await limiter.acquire(3);
  await fleet.node.getRateLimiter(fleet.name, { rate: 5, per: HOUR }).acquire();
  expect(await limiter.availablePermits()).toBe(1);
  expect(await fleet.redis.pttl(fleet.name)).toBe(-1);
});

fleetTest("rate limiter: Java reads its configuration beside a Node waiter's claim", async (fleet) => {
  const ours = fleet.node.getRateLimiter(fleet.name, { rate: 3, per: HOUR });
  await ours.acquire();
  await fleet.asleep(ours.acquire(3));
  expect(await open(fleet, 'Java').limiter.getConfig()).toMatchObject({ rate: 3, rateInterval: HOUR });
});

fleetTest('rate limiter: a PER_CLIENT one is left alone', async (fleet) => {
  await open(fleet, 'Java').limiter.trySetRate('PER_CLIENT', 1, { millis: HOUR });
  await expect(open(fleet, 'Node').limiter.consume()).rejects.toThrow(KeyConflictError);
});

fleetTest(
  'rate limiter: both sides together stay within the rate',
  async (fleet) => {
    const [rate, per] = [30, 400];
    await open(fleet, 'Node').trySet(rate, per);
    const grants = [];
    const end = performance.now() + 5 * per;
    await times(6, async (index) => {
      const side = index % 2 ? 'Java' : 'Node';
      const { limiter } = open(fleet, side);
      for (let from = performance.now(); from < end; from = performance.now()) {
        if (await limiter.tryAcquire(1)) grants.push({ side, from, to: performance.now() });
        await sleep(10);
      }
    });
    const within = ({ from }) =>
      grants.filter((each) => each.from >= from && each.to < from + per - 1).length;
    expect(Math.max(...grants.map(within))).toBeLessThanOrEqual(rate);
    expect(grants.length).toBeGreaterThan(2 * rate);
    expect(new Set(grants.map(({ side }) => side)).size).toBe(2);
  },
  { alone: true },
);
