import { hostname } from 'node:os';
import { LockTimeoutError } from 'latchwork';
import { describe, expect } from 'vitest';
import { deferred, inNewFlow, test, times, until } from '../support/index.js';

const ME = `process ${process.pid} on "${hostname()}"`;
const failureOf = (call) =>
  call.then(
    () => expect.unreachable(),
    (error) => error,
  );

/** Each way to hold something while `work` runs. */
const WAYS = {
  withLock: (client, name, options, work) => client.getLock(name).withLock(options, work),
  lock: (client, name, options) => client.getLock(name).lock(options),
  fair: (client, name, options) => client.getFairLock(name).lock(options),
  fenced: (client, name, options) => client.getFencedLock(name).lock(options),
  write: (client, name, options) => client.getReadWriteLock(name).writeLock().lock(options),
  multi: (client, name, options) => client.getMultiLock(name, `${name}:2`).lock(options),
  runOnce: (client, name, options, work) => client.runOnce(name, { within: '1m', ...options }, work),
  singleFlight: (client, name, options, work) => client.singleFlight(name, options, work),
  withPermit: (client, name, options, work) =>
    client.getSemaphore(name, { permits: 1 }).withPermit(options, work),
};
const OWNERLESS = {
  limiter: (client, name, options) => client.getRateLimiter(name, { rate: 1, per: '1h' }).acquire(1, options),
  acquire: (client, name, options) => client.getSemaphore(name, { permits: 1 }).acquire(1, options),
  permit: (client, name, options) =>
    client.getPermitExpirableSemaphore(name, { permits: 1 }).acquire(options),
};

describe.concurrent('a LockTimeoutError', () => {
  test.for(Object.entries({ ...WAYS, ...OWNERLESS }))(
    'of %s has the frames of its callers, and names a known holder',
    async ([way, take], { client, connect, name }) => {
      const held = deferred();
      const work = () => (held.resolve(), deferred().promise);
      inNewFlow(() => take(client, name, {}, work)).then(
        () => held.resolve(),
        () => {},
      );
      await held.promise;
      const other = connect();
      async function reserveStock() {
        await take(other, name, { waitTime: 20 }, () => {});
      }
      async function handleOrder() {
        await reserveStock();
      }
      // On a busy machine a look-up may come too late.
      const error = await until(async () => {
        const failure = await failureOf(handleOrder());
        expect(failure).toBeInstanceOf(LockTimeoutError);
        return (way in OWNERLESS || failure.message.includes(ME)) && failure;
      });
      expect(error.stack).toMatch(/at async reserveStock .*\n.*at async handleOrder /);
    },
  );

  test("gives a long holder's label, escaped, and a writer its readers", async ({
    client,
    connect,
    name,
  }) => {
    await client.getReadWriteLock(name).readLock().lock({ label: 'Report\u001b[2J' });
    const writer = connect().getReadWriteLock(name).writeLock();
    const message = async () => (await failureOf(writer.lock({ waitTime: 20 }))).message;
    await until(async () => (await message()).includes(`held by "Report\\u001b[2J" in ${ME} (for `));
  });

  test('of a RedLock names the holder though one server is silent', async ({ start }) => {
    const servers = await times(3, () => start.server());
    const redLock = () => {
      const clients = servers.map(({ url }) => start.client({ redis: url }).on('warning', () => {}));
      return clients[0].getRedLock(...clients.map((client) => client.getLock('x')));
    };
    await redLock().lock();
    await servers[0].kill();
    const lock = redLock();
    await until(async () => (await failureOf(lock.lock({ waitTime: 100 }))).message.includes(ME));
  });

  test('leaves the caller the owner of what it holds', async ({ client, connect, name }) => {
    await connect().getLock(`${name}:busy`).lock();
    const [own, busy] = [client.getLock(name), client.getLock(`${name}:busy`)];
    await own.withLock(async () => {
      await times(3, () => failureOf(busy.lock({ waitTime: 10 })));
      const error = await (async function nested() {
        try {
          await busy.lock({ waitTime: 10 });
        } catch (error) {
          return error;
        }
      })();
      expect(error.stack).toContain('at async nested');
      await own.withLock({ waitTime: 1000 }, () => expect(own.getHoldCount()).toBe(2));
    });
  });

  test('comes though Redis no longer answers', async ({ client, connect, proxy, name }) => {
    await client.getLock(name).lock();
    const other = connect({ redis: proxy.url, outageTimeout: '1h' });
    await other.ping({ timeout: '10s' });
    other.on('timeout', () => proxy.blackHole());
    const error = await failureOf(other.getLock(name).lock({ waitTime: 300 }));
    expect(error.message).toBe(`"${name}" was still busy after 300 ms. Try again later, or wait longer.`);
  });

  test('costs a thousand callers a few look-ups', async ({ start }) => {
    const { url } = await start.server();
    await start.client({ redis: url }).getLock('x').lock();
    const lock = start.client({ redis: url }).getLock('x');
    const errors = await times(1000, () => inNewFlow(() => failureOf(lock.lock({ waitTime: 300 }))));
    expect(new Set(errors).size).toBe(1000);
    // Only an inspection reads the fair queue.
    const lookups = Number(/cmdstat_lrange:calls=(\d+)/.exec(await start.raw(url).info('commandstats'))[1]);
    expect(lookups).toBeLessThan(20);
  });
});
