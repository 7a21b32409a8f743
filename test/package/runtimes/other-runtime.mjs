// For Bun and Deno. It closes no client, and must exit all the same.
import assert from 'node:assert/strict';
import process from 'node:process';
import * as latchwork from 'latchwork';
import checkExclusion from './exclusion.cjs';

const [runtime] = process.argv.slice(2);
const options = { redis: process.env.REDIS_URL, keyPrefix: `${runtime}:` };
const client = latchwork.createClient({ ...options, reentrant: false });
await checkExclusion(latchwork);

const shared = client.getReadWriteLock('shared');
const locks = [
  client.getLock('a'),
  client.getFairLock('b'),
  client.getFencedLock('c'),
  client.getMultiLock('d', 'e'),
  shared.writeLock(),
];
const semaphores = [
  client.getSemaphore('f', { permits: 1 }),
  client.getPermitExpirableSemaphore('g', { permits: 1 }),
];
for (const guard of [...locks, ...semaphores]) {
  let counter = 0;
  const increment = async () => {
    const seen = counter;
    await client.inspect('a');
    counter = seen + 1;
  };
  await Promise.all([1, 2, 3].map(() => (guard.withLock ?? guard.withPermit).call(guard, increment)));
  assert.equal(counter, 3);
}
for (const lock of [...locks, shared.readLock()]) {
  const hold = await lock.lock();
  await hold.extend('1m');
  await hold.unlock();
  assert.equal(await lock.isLocked(), false);
}
const latch = client.getCountDownLatch('latch');
await latch.trySetCount(1);
await Promise.all([latch.await(), latch.countDown()]);
assert.deepEqual(await client.runOnce('once', { within: '1m' }, () => 1), { ran: true, value: 1 });
assert.equal(await client.singleFlight('flight', () => 2), 2);
assert.equal(await client.getLeaderElection('election').lead(() => 3), 3);

const lock = latchwork.createClient(options).getLock('reentrant');
if (runtime === 'bun') {
  const advice = { name: 'TypeError', message: /reentrant: false/ };
  await assert.rejects(lock.lock(), advice);
  await assert.rejects(lock.withLock(assert.fail), advice);
  await assert.rejects(locks[0].unlock(), advice);
  assert.throws(() => locks[0].isHeldByCurrentThread(), advice);
  assert.throws(latchwork.currentHold, advice);
} else {
  const hold = await lock.lock();
  assert.equal(await lock.withLock(() => lock.getHoldCount()), 2);
  assert.equal(latchwork.currentHold(), hold);
  await lock.unlock();
}
assert.equal(await lock.isLocked(), false);
console.log('ok');
