// A re-entry's lease ends with it.
import { describe, expect } from 'vitest';
import { sleep, test, until } from '../support/index.js';
import { expectLoss, isAvailable, take } from '../support/primitives.js';

const KINDS = {
  plain: (client, name) => client.getLock(name),
  fair: (client, name) => client.getFairLock(name),
  fenced: (client, name) => client.getFencedLock(name),
  read: (client, name) => client.getReadWriteLock(name).readLock(),
  write: (client, name) => client.getReadWriteLock(name).writeLock(),
};
const HOUR = { leaseTime: '1h' };

test.for(Object.keys(KINDS))(
  'a nested %s hold takes its hour with it',
  async (kind, { client, redis, name }) => {
    const lock = KINDS[kind](client, name);
    await lock.lock({ leaseTime: '10s' });
    await lock.withLock(HOUR, () => {});
    expect(await redis.pttl(name)).toBeLessThanOrEqual(10_000);
  },
);

// The other kinds share the plain lock's script.
describe.concurrent('a nested plain hold', () => testNesting('plain'));
describe.concurrent('a nested read hold', () => testNesting('read'));

function testNesting(kind) {
  test('takes its extension with it, and the holder stops in time', async ({ client, redis, name }) => {
    const lock = KINDS[kind](client, name);
    const outer = await lock.lock({ leaseTime: 700 });
    await lock.withLock({ leaseTime: 700 }, (hold) => hold.extend('1h'));
    await until(async () => !(await redis.exists(name)));
    expect(outer.signal.aborted).toBe(true);
  });

  test("keeps the outer hold's extension", async ({ client, redis, name }) => {
    const lock = KINDS[kind](client, name);
    const outer = await lock.lock({ leaseTime: '1s' });
    await lock.withLock(HOUR, () => outer.extend('1m'));
    expect(Math.ceil((await redis.pttl(name)) / 30_000)).toBe(2);
  });

  test('that outlasted the outer lease leaves it time to unlock', async ({ client, name }) => {
    const lock = KINDS[kind](client, name);
    await lock.withLock({ leaseTime: 700 }, () => lock.withLock(HOUR, () => sleep(900)));
    expect(await lock.isLocked()).toBe(false);
  });

  test('does not cut the lease of the next one', async ({ client, redis, name }) => {
    const lock = KINDS[kind](client, name);
    await lock.lock({ leaseTime: 700 });
    const first = await lock.lock(HOUR);
    const [, next] = await Promise.all([first.unlock(), lock.lock(HOUR)]);
    await sleep(900);
    expect(next.signal.aborted).toBe(false);
    expect(await redis.pttl(name)).toBeGreaterThan(60_000);
  });

  test('leaves no deadline past the key when its renewal is answered late', async ({ client, name }) => {
    const lock = KINDS[kind](client, name);
    const outer = await lock.lock({ leaseTime: 700 });
    const inner = await lock.lock(HOUR);
    await Promise.all([inner.extend('2h'), inner.unlock()]);
    await until(async () => !(await lock.isLocked()));
    expect(outer.signal.aborted).toBe(true);
  });
}

describe.concurrent('in a read-write lock', () => {
  test("a reader's cut spares another reader's lease", async ({ client, connect, redis, name }) => {
    await take(KINDS.read(connect(), name), { leaseTime: '1m' });
    const lock = KINDS.read(client, name);
    const outer = await lock.lock({ leaseTime: 500 });
    await lock.withLock(HOUR, () => {});
    expect(Math.ceil((await redis.pttl(name)) / 30_000)).toBe(2);
    await expectLoss(outer.signal);
    await until(async () => (await lock.inspect()).holders.length === 1);
  });

  test("a writer's cut spares its own read lease", async ({ client, connect, name }) => {
    const writer = KINDS.write(client, name);
    await writer.lock({ leaseTime: 500 });
    const read = await KINDS.read(client, name).lock({ leaseTime: '1m' });
    await writer.withLock(HOUR, () => {});
    await sleep(700);
    expect(read.signal.aborted).toBe(false);
    expect(await isAvailable(KINDS.write(connect(), name))).toBe(false);
  });

  test("a writer's read hold takes its lease with it", async ({ client, redis, name }) => {
    await KINDS.write(client, name).lock({ leaseTime: '10s' });
    await KINDS.read(client, name).withLock(HOUR, () => {});
    await until(async () => (await redis.pttl(name)) <= 10_000);
    expect(await redis.hget(name, 'mode')).toBe('write');
  });
});
