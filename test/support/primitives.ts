import { LockLostError } from 'latchwork';
import { expect } from 'vitest';
import { aborted, deferred, inNewFlow, uniqueName, until, within } from './index.js';

/** A watchdog lease short enough to outlive in a test, and long enough to renew on a busy machine. */
export const LEASE = 1200;

/** Fails unless `promise` settles well before the 5 s safety timer, so only a message can have woken it. */
export const promptly = <T>(promise: Promise<T>) => within(3000, promise);

export const subscribed = (redis, name: string) =>
  until(async () => (await redis.pubsub('CHANNELS', `*${name}*`)).length > 0);

export async function expectLoss(signal: AbortSignal) {
  expect(await within(10_000, aborted(signal))).toBeInstanceOf(LockLostError);
}

/** Whether a newcomer gets the lock without waiting. It is released again. */
export function isAvailable(lock): Promise<boolean> {
  return inNewFlow(async () => {
    const hold = await lock.tryLock();
    await hold?.unlock();
    return hold !== null;
  });
}

/** Takes the lock in a flow of its own, so that the caller does not become the holder. */
export const take = (lock, options?) => inNewFlow(() => lock.lock(options));

/** Starts a wait in a flow of its own. `cancel` aborts it and checks that it ends with the reason. */
export function startWait(wait: (options: { signal: AbortSignal }) => Promise<unknown>) {
  const controller = new AbortController();
  const result = inNewFlow(() => wait({ signal: controller.signal }));
  result.catch(() => {});
  async function cancel() {
    const reason = new Error('cancelled');
    controller.abort(reason);
    await expect(result).rejects.toBe(reason);
  }
  return { result, cancel };
}

/** Enters a scoped form such as `withPermit`, and stays inside until `leave`. */
export function enter(scoped: (fn: (handle) => Promise<void>) => Promise<unknown>) {
  const inside = deferred();
  const exit = deferred();
  const result = inNewFlow(() =>
    scoped((handle) => {
      inside.resolve(handle);
      return exit.promise;
    }),
  );
  result.catch(inside.reject);
  inside.promise.catch(() => {});
  return { inside: inside.promise, result, leave: () => (exit.resolve(), result) };
}

/** Expects a TypeError or RangeError, thrown or as a rejection. */
export async function expectBadInput(call: () => unknown) {
  const outcome = await inNewFlow(call).catch((error) => error);
  expect(outcome, call.toString()).toSatisfy(
    (error) => error instanceof TypeError || error instanceof RangeError,
  );
}

/**
 * Runs `scenario(name, resend)` twice: undisturbed, which loads the scripts, and then with Redis running
 * the first command of each `resend(call)` twice. `meanwhile` runs between those two runs.
 */
export async function withResends(proxy, scenario: (name: string, resend) => Promise<void>) {
  await scenario(uniqueName(), async (call, meanwhile?) => {
    const result = await call();
    await meanwhile?.();
    return result;
  });
  const name = uniqueName();
  await scenario(name, async (call, meanwhile?) => {
    const dropped = proxy.dropReply((request) => {
      if (!request.includes(name)) return false;
      // Only the next connection is held: this one closes once its request has gone through.
      queueMicrotask(() => (second = proxy.holdRequest(name)));
      return true;
    });
    let second;
    const interference = dropped.then(meanwhile).finally(() => second.deliver());
    return (await Promise.all([call(), interference]))[0];
  });
}

/** Starts worker.js. `options` are its client's, and `clockSkew` shifts its wall clock. */
export async function startWorker(start, url: string, options = {}) {
  const args = [JSON.stringify({ redis: url, ...options })];
  const child = start.child(new URL('./worker.js', import.meta.url), { args });
  const answer = async (id: number) => (await child.next((message) => message.id === id)).result;
  await answer(0);
  let lastId = 0;
  function run(task: 'hold' | 'visit' | 'contend' | 'share' | 'call', input: object) {
    child.send({ id: ++lastId, task, input });
    const result = answer(lastId);
    // Tests kill workers that still owe answers.
    result.catch(() => {});
    return result;
  }
  return { run, pid: child.pid, kill: child.kill, pause: child.pause, resume: child.resume };
}

/** Runs one worker for each target, all at once, and replays their log: who was inside at each entry. */
export async function contend({ start, server, redis }, targets: object[], { flows = 3, rounds = 8 } = {}) {
  const log = uniqueName('log');
  const workers = await Promise.all(targets.map(() => startWorker(start, server.url)));
  await Promise.all(workers.map((worker, i) => worker.run('contend', { log, flows, rounds, ...targets[i] })));

  const inside: Record<string, number> = {};
  const entries: { kind: string; token?: number; inside: Record<string, number> }[] = [];
  for (const line of await redis.lrange(log, 0, -1)) {
    const { step, kind, token, permits = 1 } = JSON.parse(line);
    inside[kind] = (inside[kind] ?? 0) + step * permits;
    if (step > 0) entries.push({ kind, token, inside: { ...inside } });
  }
  expect(entries).toHaveLength(targets.length * flows * rounds);
  return { entries, peak: (kind: string) => Math.max(...entries.map((entry) => entry.inside[kind] ?? 0)) };
}

/** The keys that mention `name` and will never expire. */
export async function permanentKeys(redis, name: string): Promise<string[]> {
  const keys = await redis.keys(`*${name}*`);
  const ttls = await Promise.all(keys.map((key) => redis.pttl(key)));
  return keys.filter((_, index) => ttls[index] === -1).sort();
}
