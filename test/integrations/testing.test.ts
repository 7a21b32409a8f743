import { once } from 'node:events';
import { connect } from 'node:net';
import { ClientClosedError, LockLostError } from 'latchwork';
import { startTestServer } from 'latchwork/testing';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { aborted, criticalSection, times } from '../support/helpers.js';

let server, a, b, warnings;

beforeEach(async () => {
  server = await startTestServer();
  warnings = [];
  [a, b] = [0, 1].map(() => server.createClient().on('warning', (warning) => warnings.push(warning)));
});

afterEach(async () => {
  vi.useRealTimers();
  await server.close();
  expect(warnings).toEqual([]);
});

test('a semaphore admits its limit, also after a reset', async () => {
  for (let round = 0; round < 2; round++) {
    const section = criticalSection();
    await times(12, (at) =>
      [a, b][at % 2].getSemaphore('pool', { permits: 2 }).withPermit(() => section.visit(30)),
    );
    expect(section).toMatchObject({ peak: 2, visits: 12 });
    await server.reset();
  }
});

test('a rate limiter refuses beyond its rate, and a reset empties it', async () => {
  const limiter = a.getRateLimiter('api', { rate: 2, per: '1m' });
  for (let round = 0; round < 2; round++) {
    expect(await times(3, () => limiter.tryAcquire())).toEqual([true, true, false]);
    await server.reset();
  }
});

test('a latch opens for another client', async () => {
  await a.getCountDownLatch('ready').trySetCount(2);
  const opened = b.getCountDownLatch('ready').await();
  await times(2, (id) => a.getCountDownLatch('ready').countDown(`part-${id}`));
  expect(await opened).toBe(true);
});

test('runs and results are remembered until a reset', async () => {
  let runs = 0;
  const work = () => ({ run: ++runs, at: new Date(5), text: '锁 🔒' });
  const flight = (client) => client.singleFlight('page', { keepFor: '1m' }, work);
  const ran = async (client) => (await client.runOnce('job', { within: '1m' }, () => {})).ran;
  const first = { run: 1, at: new Date(5), text: '锁 🔒' };
  expect(await Promise.all([a, b].map(flight))).toEqual([first, first]);
  expect([await ran(a), await ran(b)]).toEqual([true, false]);
  await server.reset();
  expect([(await flight(b)).run, await ran(b)]).toEqual([2, true]);
});

test('a leader is seen, a ticket is adopted and locks are listed', async () => {
  const leader = await a.getLeaderElection('lead').lead(() => b.getLeaderElection('lead').leader());
  expect(leader).toMatchObject({ pid: process.pid });
  const hold = await b.adopt(await (await a.getLock('moved').lock()).transfer({ leaseTime: '1m' }));
  const names = [];
  for await (const { name } of a.list('mov*')) names.push(name);
  expect(names).toEqual(['moved']);
  await hold.unlock();
});

test('a lease runs out in real time, and a reset loses a hold', async () => {
  await a.getLock('short').lock({ leaseTime: 50 });
  const { signal } = await b
    .on('lost', () => {})
    .getLock('short')
    .lock({ waitTime: '5s' });
  await server.reset();
  await aborted(signal);
  expect(signal.reason).toBeInstanceOf(LockLostError);
});

test('fake timers neither stop it nor end a lease', async () => {
  vi.useFakeTimers();
  await a.getLock('held').withLock(async () => {
    vi.advanceTimersByTime(3_600_000);
    expect(await b.getLock('held').tryLock({ waitTime: 30 })).toBeNull();
  });
});

test('servers share nothing, and `redis` cannot lead a client elsewhere', async () => {
  const other = await startTestServer();
  await a.getLock('mine').withLock(async () => {
    expect(await other.createClient({ redis: server.url }).getLock('mine').isLocked()).toBe(false);
  });
  await other.close();
});

test('closing ends its clients and others’ connections, once', async () => {
  await a
    .on('lost', () => {})
    .getLock('left')
    .lock();
  const socket = connect(Number(new URL(server.url).port), '127.0.0.1');
  socket.write('*1\r\n$4\r\nPING\r\n');
  await once(socket, 'data');
  await Promise.all([server.close(), server.close(), once(socket, 'close')]);
  await expect(b.getLock('left').lock()).rejects.toThrow(ClientClosedError);
  expect(() => server.createClient()).toThrow('closed');
});
