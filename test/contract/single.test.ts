import { expect } from 'vitest';
import { startRedis } from '../../dev/redis-server.js';
import { DEFINITIONS, describeContract } from './index.js';
import { test } from '../support/index.js';

/** These give no hold that a caller could release, so nothing in the contract applies to them. */
const NOT_LOCK_LIKE = ['getCountDownLatch', 'getRateLimiter', 'getLeaderElection'];

test('every factory of the client is in the contract', ({ client }) => {
  const factories = new Set<string>();
  for (let layer = client; layer !== Object.prototype; layer = Object.getPrototypeOf(layer)) {
    for (const key of Object.getOwnPropertyNames(layer)) if (/^get[A-Z]/.test(key)) factories.add(key);
  }
  const covered = Object.values(DEFINITIONS).map((kind) => kind.factory);
  expect(factories).toEqual(new Set([...covered, ...NOT_LOCK_LIKE]));
});

async function singleServer() {
  const server = await startRedis();
  return { address: server.url, stop: server.stop };
}

describeContract('one server', singleServer, { proxy: true });
