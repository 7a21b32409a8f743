/* global test, expect, afterAll */
// eslint-disable-next-line @typescript-eslint/no-require-imports
const { createClient, LockTimeoutError } = require('latchwork');

const client = createClient({ redis: process.env.REDIS_URL });
afterAll(() => client.close());

test("a flow re-enters inside Jest's sandbox, and another waits", async () => {
  const lock = client.getLock('jest');
  await lock.lock();
  await new Promise((resolve) => setTimeout(resolve, 5));
  await lock.lock();
  expect(await lock.withLock(() => lock.getHoldCount())).toBe(3);
  await expect(client.detach(() => lock.lock({ waitTime: 20 }))).rejects.toBeInstanceOf(LockTimeoutError);
  await lock.unlock();
  await lock.unlock();
  expect(await lock.isLocked()).toBe(false);
});

test('concurrent callers take turns', async () => {
  const lock = client.getLock('jest');
  let counter = 0;
  const increment = async () => {
    await lock.lock();
    const seen = counter;
    await new Promise((resolve) => setTimeout(resolve, 2));
    counter = seen + 1;
    await lock.unlock();
  };
  await Promise.all(Array.from({ length: 10 }, increment));
  expect(counter).toBe(10);
});

test("a shared value keeps its types inside Jest's sandbox", async () => {
  const value = { at: new Date(5), sizes: new Map([[1n, [2]]]) };
  expect(await client.singleFlight('jest', () => value)).toStrictEqual(value);
});
