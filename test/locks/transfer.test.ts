import {
  ClientClosedError,
  currentHold,
  LockLostError,
  LockNotHeldError,
  RedisUnavailableError,
} from 'latchwork';
import { describe, expect } from 'vitest';
import { inNewFlow, sleep, staysPending, test, times, until } from '../support/index.js';
import {
  LEASE,
  expectBadInput,
  isAvailable,
  promptly,
  subscribed,
  take,
  withResends,
} from '../support/primitives.js';

const KINDS = ['getLock', 'getFairLock', 'getFencedLock'];
const MINUTE = { leaseTime: '1m' };
const ticketFor = async (lock, options: object = MINUTE) => (await take(lock)).transfer(options);
const adopt = (client, ticket, options?) => inNewFlow(() => client.adopt(ticket, options));

function recordEvents(client) {
  const events: string[] = [];
  for (const event of ['acquired', 'released', 'lost']) client.on(event, () => events.push(event));
  return events;
}

describe.concurrent('transfer and adopt', () => {
  test.for(KINDS)(
    '%s: no waiter gets in between, and the adopted hold is renewed',
    async (kind, { client, connect, redis, name }) => {
      const worker = connect({ watchdogTimeout: LEASE });
      const hold = await take(client[kind](name));
      const waiters = times(3, (at) =>
        inNewFlow(() => [client, worker, connect()][at][kind](name).withLock(() => {})),
      );
      const ticket = await hold.transfer(MINUTE);
      await hold.unlock();
      expect(await redis.pttl(name)).toBeGreaterThan(55_000);
      expect(await staysPending(waiters)).toBe(true);

      const adopted = await adopt(worker, JSON.parse(JSON.stringify(ticket)));
      expect(adopted.token).toBe(hold.token);
      expect(await redis.pttl(name)).toBeLessThanOrEqual(LEASE);
      expect(await staysPending(waiters, LEASE + 200)).toBe(true);
      expect([hold.signal.aborted, adopted.signal.aborted]).toEqual([false, false]);
      await adopted.unlock();
      await promptly(waiters);
    },
  );

  test('a waiter in the hand-over window is not given the lock, until the ticket expires', async ({
    client,
    name,
  }) => {
    const lock = client.getLock(name);
    const first = inNewFlow(() => lock.withLock((hold) => hold.transfer({ leaseTime: 600 })));
    const before = performance.now();
    await promptly(take(lock));
    expect(performance.now() - before).toBeGreaterThan(590);
    await expect(adopt(client, await first)).rejects.toThrow(/Lock afresh, and check the state again/);
  });

  test('a remote waiter learns that the lease has become shorter', async ({
    client,
    connect,
    redis,
    name,
  }) => {
    const hold = await take(client.getLock(name));
    const waiter = take(connect().getLock(name));
    await subscribed(redis, name);
    await sleep(100);
    await hold.transfer({ leaseTime: 50 });
    await promptly(waiter);
  });

  test('of the attempts of a retried job, only one adopts, even after it has released or passed it on', async ({
    client,
    connect,
    name,
  }) => {
    const ticket = await ticketFor(client.getLock(name));
    const workers = [client, connect(), connect()];
    const attempts = await times(12, (at) => adopt(workers[at % 3], ticket).catch((error) => error));
    const [winner, ...others] = attempts.filter((attempt) => !(attempt instanceof LockLostError));
    expect(others).toEqual([]);
    const next = await winner.transfer(MINUTE);
    await expect(adopt(client, ticket)).rejects.toThrow(LockLostError);
    await (await adopt(client, next)).unlock();
    await expect(adopt(client, next)).rejects.toThrow(LockLostError);
    expect(await client.inspect(name)).toBe(null);
  });

  test('withLock ends without a release or a loss, and the adopter is a holder like any other', async ({
    client,
    name,
  }) => {
    const events = recordEvents(client);
    const lock = client.getLock(name);
    const ticket = await lock.withLock(async (hold) => {
      const pending = hold.transfer(MINUTE);
      expect([lock.isHeldByCurrentThread(), currentHold()]).toEqual([false, undefined]);
      expect(await lock.tryLock()).toBe(null);
      await expect(lock.unlock()).rejects.toThrow(LockNotHeldError);
      await expect(hold.extend('1h')).rejects.toThrow(LockNotHeldError);
      await expect(hold.transfer(MINUTE)).rejects.toThrow(LockNotHeldError);
      return pending;
    });
    expect(events).toEqual(['acquired']);
    await client.adopt(ticket);
    expect(await lock.withLock(() => lock.getHoldCount())).toBe(2);
    await lock.unlock();
    expect(events).toEqual(['acquired', 'acquired', 'released']);
    expect(await isAvailable(lock)).toBe(true);
  });

  test('a renewal that is under way neither loses the hold nor changes the ticket', async ({
    connect,
    proxy,
    redis,
    name,
  }) => {
    const client = connect({ redis: proxy.url, watchdogTimeout: LEASE });
    const events = recordEvents(client);
    const hold = await take(client.getLock(name));
    const renewal = proxy.holdRequest(name);
    await renewal.caught;
    const ticket = hold.transfer({ leaseTime: '1h' });
    await renewal.deliver();
    await ticket;
    await sleep(LEASE);
    expect(await redis.pttl(name)).toBeGreaterThan(3_500_000);
    expect(events).toEqual(['acquired']);
  });

  test('a hold that Redis no longer has gives no ticket, and its successor is untouched', async ({
    client,
    connect,
    redis,
    name,
  }) => {
    let successor;
    const result = client.getLock(name).withLock(async (hold) => {
      await redis.del(name);
      successor = await take(connect().getLock(name));
      await expect(hold.transfer(MINUTE)).rejects.toThrow(LockLostError);
      expect(hold.signal.aborted).toBe(true);
    });
    await expect(result).rejects.toThrow(LockLostError);
    await successor.unlock();
  });

  test('a resent transfer or adoption counts once', async ({ connect, proxy }) => {
    const [client, rival] = [connect({ redis: proxy.url }), connect()];
    await withResends(proxy, async (name, resend) => {
      const hold = await take(client.getFencedLock(name));
      const ticket = await resend(() => hold.transfer(MINUTE));
      const adopted = await resend(
        () => adopt(client, ticket),
        () => expect(adopt(rival, ticket)).rejects.toThrow(LockLostError),
      );
      expect(adopted.token).toBe(hold.token);
      await adopted.unlock();
    });
  });

  test.for(['request', 'reply'])(
    'a transfer whose %s is lost for good loses the hold, and frees the lock',
    async (lost, { connect, client, proxy, name }) => {
      const sender = connect({ redis: proxy.url, outageTimeout: 1500 });
      await ticketFor(sender.getLock(`${name}:warm`));
      const hold = await take(sender.getLock(name));
      if (lost === 'request') proxy.cut();
      else proxy.delay({ replies: 2000 });
      await expect(hold.transfer({ leaseTime: '1h' })).rejects.toThrow(RedisUnavailableError);
      expect(hold.signal.reason).toBeInstanceOf(LockLostError);
      proxy.heal();
      await until(() => isAvailable(client.getLock(name)));
    },
  );

  test.for(['fails', 'is answered too late', 'meets a close'])(
    'an adoption that %s leaves the ticket for the next attempt',
    async (how, { connect, client, proxy, name }) => {
      const worker = connect({ redis: proxy.url, outageTimeout: how === 'fails' ? 1500 : '10s' });
      await adopt(worker, await ticketFor(client.getLock(`${name}:warm`))).then((hold) => hold.unlock());
      const ticket = await ticketFor(client.getLock(name));
      const late = how === 'is answered too late';
      const request = late
        ? proxy.holdRequest(name)
        : void proxy.delay({ replies: how === 'fails' ? 2000 : 200 });
      const attempt = worker.adopt(ticket, late ? { leaseTime: 1000 } : {});
      if (request) void sleep(1100).then(request.deliver);
      if (how === 'meets a close') void worker.close();
      await expect(attempt).rejects.toThrow(
        how === 'meets a close' ? ClientClosedError : RedisUnavailableError,
      );
      await until(async () => (await client.inspect(name)).holders[0].id.startsWith('ticket:'));
      await (await adopt(client, ticket)).unlock();
    },
  );

  test('a ticket that is changed in any place adopts nothing, and Redis does not show it', async ({
    client,
    connect,
    redis,
    name,
  }) => {
    const ticket = await ticketFor(client.getFencedLock(name));
    const stored = await redis.hgetall(name);
    expect(Object.keys(stored)).toEqual([expect.stringMatching(/^ticket:[\w-]{43}$/)]);
    const changed = [...ticket].map(
      (old, at) => ticket.slice(0, at) + (old === '1' ? '2' : '1') + ticket.slice(at + 1),
    );
    for (const each of [...changed, ticket.replace('fenced', 'lock')]) {
      await expect(client.adopt(each)).rejects.toSatisfy(
        (error) => error instanceof LockLostError || error instanceof TypeError,
      );
    }
    await expect(connect({ keyPrefix: 'other:' }).adopt(ticket)).rejects.toThrow(LockLostError);
    for (const bad of [
      undefined,
      null,
      5,
      {},
      [ticket],
      '',
      `${ticket}\n`,
      ticket.repeat(1000),
      Object.keys(stored)[0],
    ]) {
      await expectBadInput(() => client.adopt(bad));
    }
    for (const options of [null, { waitTime: 5 }, { leaseTime: 0 }])
      await expectBadInput(() => client.adopt(ticket, options));
    expect(await redis.hgetall(name)).toEqual(stored);
    expect(await client.forceUnlock(name)).toBe(true);
    await expect(client.adopt(ticket)).rejects.toThrow(LockLostError);
  });

  test('while its client closes, a holder may transfer and adopt, and nobody else may', async ({
    client,
    name,
  }) => {
    const ticket = await ticketFor(client.getLock(`${name}:other`));
    await client.getLock(name).withLock(async (hold) => {
      void client.close();
      await expect(adopt(client, ticket)).rejects.toThrow(ClientClosedError);
      await (await client.adopt(ticket)).unlock();
      expect(await hold.transfer(MINUTE)).toEqual(expect.any(String));
    });
  });

  test('any valid name fits in a ticket', async ({ client, name }) => {
    for (const each of [`${name}.é{\n😀`, name.padEnd(1024, 'x')]) {
      await (await adopt(client, await ticketFor(client.getLock(each)))).unlock();
    }
  });

  test('bad options, a re-entry and other kinds of hold are refused, and stay held', async ({
    client,
    name,
  }) => {
    const lock = client.getLock(name);
    await lock.withLock(async (outer) => {
      for (const options of [
        undefined,
        {},
        500,
        { leaseTime: 1 },
        { leaseTime: Infinity },
        { ...MINUTE, to: 1 },
      ]) {
        await expectBadInput(() => outer.transfer(options as never));
      }
      await lock.withLock(async (inner) => {
        for (const hold of [inner, outer]) await expect(hold.transfer(MINUTE)).rejects.toThrow(/held once/);
      });
      expect(lock.getHoldCount()).toBe(1);
    });
    const refuse = () =>
      expect(currentHold().transfer(MINUTE))
        .rejects.toThrow(TypeError)
        .then(() => {});
    const pair = client.getReadWriteLock(name);
    for (const other of [
      pair.readLock(),
      pair.writeLock(),
      client.getMultiLock(name),
      client.getRedLock(lock),
    ]) {
      await other.withLock(refuse);
    }
    await client.runOnce(name, { within: 10 }, refuse);
    await client.singleFlight(name, refuse);
    expect(await lock.isLocked()).toBe(false);
  });
});
