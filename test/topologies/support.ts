import { expect } from 'vitest';
import type { RedisNode, Topology } from '../../dev/topologies.js';
import { DEFINITIONS, KINDS } from '../contract/kinds.js';
import { promptly } from '../contract/stage.js';
import { type Client, type Resources, inNewFlow, staysPending } from '../support/index.js';

export { eventually, failureOf, promptly } from '../contract/stage.js';

export const UNAVAILABLE = { code: 'REDIS_UNAVAILABLE' };
export const TICK = Math.floor(Date.now() / 1000) * 1000;
export const QUICK_FAILOVER = { replicas: 1, proxied: true, failureTimeout: 1500 };

export async function deploy<T extends Topology>(start: Resources, starting: Promise<T>): Promise<T> {
  return start.own(await starting, (topology) => topology.stop());
}

/** Every lock-like primitive that lives on one deployment, each on a name of its own. */
export function primitives(name: string) {
  return KINDS.filter((kind) => kind !== 'red').map((kind) => {
    const { make, rival = make } = DEFINITIONS[kind];
    const ownName = `${kind}:${name}`;
    return {
      kind,
      name: ownName,
      of: (client: Client) => make([client], ownName),
      rivalOf: (client: Client) => rival([client], ownName),
    };
  });
}

export type Primitive = ReturnType<typeof primitives>[number];

/** Runs `fn` for all primitives at once. */
export const forEachPrimitive = <T>(name: string, fn: (primitive: Primitive) => Promise<T>) =>
  Promise.all(primitives(name).map((primitive) => inNewFlow(() => fn(primitive))));

/**
 * `holder` takes every primitive and arms a latch, and `waiter` waits for each. `handOver` checks that no hold
 * was lost and that no waiter got in, then releases, and expects every waiter to be woken.
 */
export async function contend(holder: Client, waiter: Client, name: string) {
  const contests = await forEachPrimitive(name, async ({ kind, of, rivalOf }) => {
    const hold = await of(holder).lock();
    expect(await rivalOf(waiter).tryLock(), `${kind} let a second holder in`).toBeNull();
    const woken: Promise<unknown> = rivalOf(waiter).withLock({ waitTime: 120_000 }, () => {});
    return {
      kind: kind as string,
      signal: hold.signal as AbortSignal | undefined,
      release: () => hold.unlock(),
      woken,
    };
  });
  const latch = holder.getCountDownLatch(`latch:${name}`);
  await latch.trySetCount(1);
  contests.push({
    kind: 'latch',
    signal: undefined,
    release: async () => void (await latch.countDown()),
    woken: waiter.getCountDownLatch(`latch:${name}`).await(),
  });
  // A failed test closes the clients under its waiters.
  for (const { woken } of contests) woken.catch(() => {});

  const handOver = (awaitWaiter: (woken: Promise<unknown>) => Promise<unknown> = promptly) =>
    Promise.all(
      contests.map(async ({ kind, signal, release, woken }) => {
        expect(await staysPending(woken, 300), `${kind} let a waiter in`).toBe(true);
        expect(signal?.reason, `${kind} was lost`).toBeUndefined();
        await release();
        await expect(awaitWaiter(woken), `${kind} did not wake its waiter`).resolves.not.toBe(false);
      }),
    );
  return { handOver };
}

export async function expectEverythingWorks(holder: Client, waiter: Client, name: string) {
  await (await contend(holder, waiter, name)).handOver();
  const runs = await Promise.all(
    [holder, waiter].map((it) => it.runOnce(`once:${name}`, { tick: TICK }, () => {})),
  );
  expect(runs.filter(({ ran }) => ran)).toHaveLength(1);
}

/** A live list of the codes. */
export function warningsOf(client: Client): string[] {
  const codes: string[] = [];
  client.on('warning', ({ code }) => codes.push(code));
  return codes;
}

export async function callsOf({ admin }: Pick<RedisNode, 'admin'>, command: string) {
  const stats = await admin.info('commandstats');
  return Number(new RegExp(`cmdstat_${command}:calls=(\\d+)`).exec(stats)?.[1] ?? 0);
}

/** The value or the error, for a call whose end the test does not wait for. */
export const outcomeOf = (call: Promise<unknown>) => call.catch((error: unknown) => error);
