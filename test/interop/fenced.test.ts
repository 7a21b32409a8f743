import { expect } from 'vitest';
import { DIRECTIONS, fleetTest } from './support/fleet.js';

const ENDINGS = {
  'a release': (grant) => grant.release(),
  "Node's forceUnlock": (_, { node, name }) => node.getFencedLock(name).forceUnlock(),
  "Java's forceUnlock": (_, { java, name }) => java.open('FencedLock', name).forceUnlock(),
  'an expiry': (_, { redis, name }) => redis.pexpire(name, 1),
};

for (const [first, second] of DIRECTIONS) {
  for (const [ending, end] of Object.entries(ENDINGS)) {
    fleetTest(`tokens rise from ${first} to ${second} and back, across ${ending}`, async (fleet) => {
      let previous = 0;
      for (const side of [first, second, second, first]) {
        const grant = await fleet.party(side, 'fenced lock').acquire();
        expect(grant.token).toBeGreaterThan(previous);
        expect(await fleet.java.open('FencedLock', fleet.name).getToken()).toBe(grant.token);
        previous = grant.token;
        await end(grant, fleet);
      }
    });
  }
}

fleetTest('Java starts again at 1 when the counter is lost, and Node carries on above', async (fleet) => {
  const cycle = async (side) => {
    const grant = await fleet.party(side, 'fenced lock').acquire();
    await grant.release();
    return grant.token;
  };
  await cycle('Node');
  const before = await cycle('Java');
  await fleet.redis.del(`redisson_lock_token:{${fleet.name}}`);
  expect(await cycle('Java')).toBe(1);
  expect(await cycle('Node')).toBeGreaterThan(before);
});
