// What a caller is told when it waits behind a hold of its own client.
import { describe, expect } from 'vitest';
import { inNewFlow, sleep, test, times } from '../support/index.js';

const SITE = /self-wait\.test\.ts:\d+:\d+/;

describe.concurrent('behind a hold of the same client', () => {
  test('five seconds warn once for each call site', async ({ connect, name }) => {
    const [client, other] = [connect(), connect()];
    const warnings: { code: string; message: string }[] = [];
    for (const each of [client, other])
      each.on('warning', (warning) => warning.code !== 'DEADLOCK' && warnings.push(warning));
    const [lock, waitTime] = [client.getLock(name), 5300];
    const here = () => lock.tryLock({ waitTime });
    const there = () => lock.tryLock({ waitTime });
    const movingQueue = times(7, () => client.getLock(`${name}-moving`).withLock(() => sleep(780)));
    await lock.withLock(async function settleInvoice() {
      await Promise.all([
        ...[here, here, there].map((call) => inNewFlow(call)),
        client.detach(() => lock.tryLock({ waitTime })),
        other.getLock(name).tryLock({ waitTime }),
      ]);
    });
    await movingQueue;
    expect(warnings.map(({ code }) => code)).toEqual(['SELF_WAIT', 'SELF_WAIT']);
    expect(new Set(warnings.map(({ message }) => SITE.exec(message)![0])).size).toBe(2);
    expect(warnings[0].message).toMatch(
      /withLock\(settleInvoice\).*client\.bind or hold\.run.*client\.detach/,
    );
  });

  test('a timeout names the site, the holder and the remedy', async ({ client, connect, name }) => {
    const timeOut = (lock) => inNewFlow(() => lock.lock({ waitTime: 30 })).catch((error) => error.message);
    await client.getLock(name).lock();
    const message = await timeOut(client.getLock(name));
    expect(message).toMatch(SITE);
    expect(message).toMatch(/through lock\(\).*client\.bind/);
    expect(await timeOut(connect().getLock(name))).toContain('Try again later');
  });
});

test('a crowd of waiters takes few stacks', async ({ client, name }) => {
  const lock = client.getLock(name);
  await inNewFlow(() => lock.lock());
  const started = performance.now();
  const waits = times(2000, () => lock.lock({ waitTime: 1 }).catch((error) => error.message));
  const allowed = 52 + (performance.now() - started) / 5;
  const messages = await waits;
  expect(messages.filter((message) => SITE.test(message)).length).toBeLessThan(allowed);
  expect(messages.every((message) => message.includes('client.bind'))).toBe(true);
});
