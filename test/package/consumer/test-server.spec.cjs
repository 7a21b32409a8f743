/* global test, expect, jest, beforeEach, afterEach */
// eslint-disable-next-line @typescript-eslint/no-require-imports
const { startTestServer } = require('latchwork/testing');

let server;
beforeEach(async () => void (server = await startTestServer()));
afterEach(() => server.close());

test('clients of the test server take turns', async () => {
  const clients = [server.createClient(), server.createClient()];
  let counter = 0;
  const increment = async () => {
    const seen = counter;
    await new Promise((resolve) => setTimeout(resolve, 2));
    counter = seen + 1;
  };
  await Promise.all(Array.from({ length: 10 }, (_, at) => clients[at % 2].getLock('x').withLock(increment)));
  expect(counter).toBe(10);
});

test('fake timers neither stop the test server nor end a lease', async () => {
  jest.useFakeTimers();
  const [holder, rival] = [server.createClient(), server.createClient()];
  await holder.getLock('x').withLock(async () => {
    jest.advanceTimersByTime(3_600_000);
    expect(await rival.getLock('x').tryLock()).toBeNull();
  });
});
