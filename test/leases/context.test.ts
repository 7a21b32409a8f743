import { AsyncLocalStorage, createHook } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect } from 'vitest';
import { test } from '../support/index.js';

const request = new AsyncLocalStorage();
const IDS = [0, 1, 2, 3, 4];

function record(client) {
  const seen = { acquired: [], released: [], timeout: [], lost: [] };
  for (const event in seen) client.on(event, () => seen[event].push(request.getStore()));
  return seen;
}

const WAYS = {
  lock: (client, name, work) => client.getLock(name).withLock(work),
  fair: (client, name, work) => client.getFairLock(name).withLock(work),
  write: (client, name, work) => client.getReadWriteLock(name).writeLock().withLock(work),
  multi: (client, name, work) => client.getMultiLock(name, `${name}:2`).withLock(work),
  semaphore: (client, name, work) => client.getSemaphore(name, { permits: 1 }).withPermit(work),
  permit: (client, name, work) => client.getPermitExpirableSemaphore(name, { permits: 1 }).withPermit(work),
};

describe.concurrent('an event fires in the context of its own call', () => {
  test.for(Object.keys(WAYS))('when five take turns at a %s', async (way, { client, name }) => {
    const seen = record(client);
    const entered = [];
    const enter = (id) => WAYS[way](client, name, () => sleep(2, entered.push(id)));
    await Promise.all(IDS.map((id) => request.run(id, enter, id)));
    expect(seen.acquired).toEqual(entered);
    expect(seen.released.toSorted()).toEqual(IDS);
  });

  test('when waits time out, and a hold is lost', async ({ client, name }) => {
    const seen = record(client);
    const lock = client.getLock(name);
    await request.run('holder', () => client.detach(() => lock.lock()));
    await Promise.all(IDS.map((id) => request.run(id, () => lock.tryLock({ waitTime: 10 * id }))));
    await request.run('operator', () => lock.forceUnlock());
    expect(seen.timeout.toSorted()).toEqual(IDS);
    expect(seen.lost).toEqual(['holder']);
  });

  test('when a ticket is adopted, and someone else releases', async ({ client, name }) => {
    const ticket = await (await client.getLock(name).lock()).transfer({ leaseTime: '5s' });
    const seen = record(client);
    const hold = await request.run('adopter', () => client.adopt(ticket));
    await request.run('other', () => hold.unlock());
    expect(seen).toMatchObject({ acquired: ['adopter'], released: ['adopter'] });
  });
});

test('connections, batches and timers are in no caller’s context', async ({ connect, name }) => {
  const [client, rival] = [connect(), connect()];
  const inherited = new Set();
  const hook = createHook({
    init: (_id, type) => void (type !== 'PROMISE' && request.getStore() && inherited.add(type)),
  }).enable();
  await request.run('caller', async () => {
    const hold = await client.getLock(name).lock();
    const waiting = rival.detach(() => rival.getLock(name).withLock(() => {}));
    await rival.getLock(name).isLocked();
    await hold.unlock();
    await waiting;
    // More than a batch, which leaves without waiting for the tick.
    await Promise.all(Array.from({ length: 600 }, (_, at) => client.getLock(name + at).withLock(() => {})));
  });
  hook.disable();
  // That one is the context kept for the `lost` listener.
  expect([...inherited]).toEqual(['Latchwork']);
});
