// What a pod of release 0.1.0 left in Redis when it died still opens, with the same meaning.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { Resources } from '../support/index.js';
import { type Pod, startPod } from './pods.js';

const LOCKS = { lock: 'lock', fair: 'fair', fenced: 'fenced', write: 'read', read: 'write', multi: 'multi' };
const LEASED = ['lock', 'fair', 'write', 'leased', 'expirable'];
const TICK = Math.floor(Date.now() / 1000) * 1000;

describe.concurrent('what release 0.1.0 stored', () => {
  const resources = new Resources();
  let old: Pod, pod: Pod, lastToken: number, permitId: string;

  beforeAll(async () => {
    const address = { host: '127.0.0.1', port: (await resources.server()).port };
    [old, pod] = await Promise.all([
      startPod(resources, 'old', address),
      startPod(resources, 'new', address),
    ]);
    for (const kind of Object.keys(LOCKS)) await old.ask('enter', kind, `held:${kind}`);
    lastToken = (await old.ask('enter', 'fenced', 'token')).token;
    await old.ask('leave', 'token');
    await old.ask('semaphore', 'permits', { permits: 5 }, 'acquire', 2);
    await old.ask('expirable', 'seats', {}, 'trySetPermits', 3);
    permitId = await old.ask('takePermit', 'seats');
    await old.ask('latch', 'latch', 'trySetCount', 2);
    await old.ask('latch', 'latch', 'countDown');
    await old.ask('runOnce', 'tick', { tick: TICK });
    await old.ask('runOnce', 'interval', { within: '1m' });
    await old.ask('submitOnce', 'order');
    await Promise.all(LEASED.map((kind) => old.ask('enter', kind, `lapsing:${kind}`, { leaseTime: 1000 })));
    await old.kill();
  });
  afterAll(() => resources.dispose());

  test.for(Object.entries(LOCKS))(
    'a held %s lock is seen, excludes, and can be forced',
    async ([kind, rival]) => {
      const name = `held:${kind}`;
      expect(await pod.ask('inspect', name)).toMatchObject({ holders: [{ pid: old.pid, holdCount: 1 }] });
      await expect(pod.ask('enter', rival, name, { waitTime: 0 })).rejects.toMatchObject({
        code: 'LOCK_TIMEOUT',
      });
      expect(await pod.ask('forceUnlock', name)).toBe(true);
      expect(await pod.ask('inspect', name)).toBeNull();
    },
  );

  test.for(LEASED)('the lease of a dead %s holder ends', async (kind) => {
    expect(await pod.ask('enter', kind, `lapsing:${kind}`, { waitTime: '10s' })).toEqual({ entered: true });
  });

  test('fencing tokens go on rising', async () => {
    expect((await pod.ask('enter', 'fenced', 'token')).token).toBeGreaterThan(lastToken);
  });

  test('a semaphore keeps its count, and takes back permits that were out', async () => {
    const semaphore = (...call) => pod.ask('semaphore', 'permits', { permits: 5 }, ...call);
    expect(await semaphore('availablePermits')).toBe(3);
    await semaphore('release', 2);
    expect(await semaphore('availablePermits')).toBe(5);
  });

  test('a permit stays out until its id is given back', async () => {
    const seats = (...call) => pod.ask('expirable', 'seats', { permits: 3 }, ...call);
    expect([await seats('availablePermits'), await seats('acquiredPermits')]).toEqual([2, 1]);
    await seats('release', permitId);
    expect(await seats('availablePermits')).toBe(3);
  });

  test('a latch goes on counting', async () => {
    expect(await pod.ask('latch', 'latch', 'await', { waitTime: 0 })).toBe(false);
    await pod.ask('latch', 'latch', 'countDown');
    expect(await pod.ask('latch', 'latch', 'await')).toBe(true);
  });

  test('a job or a call that has run is not repeated', async () => {
    expect(await pod.ask('runOnce', 'tick', { tick: TICK })).toBe(false);
    expect(await pod.ask('runOnce', 'tick', { tick: TICK + 1000 })).toBe(true);
    expect(await pod.ask('runOnce', 'interval', { within: '1m' })).toBe(false);
    await expect(pod.ask('submitOnce', 'order')).rejects.toMatchObject({ code: 'DUPLICATE_CALL' });
  });
});
