// The three shapes of an ownership case: a call that must wait, one that must enter, and one that cannot be told.
import { LockLostError, LockTimeoutError } from 'latchwork';
import { expect } from 'vitest';
import { criticalSection, inNewFlow, test, until } from '../support/index.js';

export const noop = () => {};
/** A promise made by hand, as a driver's is. */
export const timer = (ms = 40) => new Promise<void>((resolve) => setTimeout(resolve, ms));
/** The same behind an async function. */
export const io = async (ms = 40) => void (await timer(ms));
export const thrice = (fn) => Promise.all([1, 2, 3].map(fn));

interface Options {
  /** How many calls the case makes. */
  calls?: number;
  /** Runs outside the lock. What it returns is added to the scene. */
  prepare?: (scene) => unknown;
  /** The holder uses `lock()` and `unlock()`, and the case is given the critical section to write itself. */
  bare?: boolean;
}

/** The holder reads a balance, runs `body` and writes. Each `audit` adds one under the same lock. */
async function audited({ client, name, start }, body, { calls = 1, prepare, bare }: Options) {
  const lock = client.getLock(name);
  const outcome = { balance: 0, intruders: 0, errors: [] as unknown[] };
  let [entered, finished] = [0, 0];
  async function add() {
    entered++;
    const read = outcome.balance;
    await timer(3);
    outcome.balance = read + 1;
  }
  // Counted and not subscribed to, since a subscription would change what is under test.
  async function counted(call) {
    try {
      await call();
    } catch (error) {
      outcome.errors.push(error);
    }
    finished++;
  }
  const audit = () => counted(() => lock.withLock(add));
  const nested = () => lock.withLock({ waitTime: 5000 }, () => timer(2));
  const scene = { client, name, start, lock, audit, nested, add, counted };
  Object.assign(scene, await prepare?.(scene));
  async function work() {
    const read = outcome.balance;
    await body(scene);
    outcome.intruders = entered;
    outcome.balance = read + 1;
  }
  async function workBare() {
    await lock.lock();
    try {
      await work();
    } finally {
      await lock.unlock();
    }
  }
  await inNewFlow(() => (bare ? workBare() : lock.withLock(work))).catch((error) =>
    outcome.errors.push(error),
  );
  await until(() => finished === calls);
  return outcome;
}

export function waits(title: string, body, options: Options = {}) {
  test(title, async ({ client, name, start }) => {
    const outcome = await audited({ client, name, start }, body, options);
    expect(outcome).toEqual({ balance: (options.calls ?? 1) + 1, intruders: 0, errors: [] });
  });
}

/** The call is let in by mistake, and the holder is told. */
export function isReported(title: string, body, options: Options = {}) {
  test(title, async ({ client, name, start }) => {
    const { errors } = await audited({ client, name, start }, body, options);
    expect(errors).toContainEqual(expect.any(LockLostError));
    expect(String(errors)).toContain('client.detach');
  });
}

async function reenter(
  { client, name, start },
  body,
  { prepare }: Options,
  waitTime: number,
  wrap = (fn) => fn,
) {
  const [lock, section] = [client.getLock(name), criticalSection()];
  const work = () => section.visit(1);
  const scene = { client, name, start, lock, work };
  Object.assign(scene, await prepare?.(scene));
  const call = () => lock.withLock({ waitTime }, work);
  await inNewFlow(() => lock.withLock(() => body({ ...scene, nested: wrap(call) })));
  return section;
}

/** `body` runs under the lock and waits for `nested`, which takes it again. */
export function enters(title: string, body, options: Options = {}) {
  test(title, async ({ client, name, start }) => {
    const section = await reenter({ client, name, start }, body, options, 20_000);
    expect(section).toMatchObject({ peak: 1, visits: options.calls ?? 1 });
  });
}

/** The holder does wait, but that cannot be seen. The timeout says so, and `client.bind` mends it. */
export function needsBind(title: string, body, options: Options = {}) {
  test(title, async ({ client, name, start }) => {
    const error = await reenter({ client, name, start }, body, options, 150).catch((error) => error);
    expect(error).toBeInstanceOf(LockTimeoutError);
    expect(error.message).toContain('client.bind');
    const bound = { client, name: `${name}-bound`, start };
    const section = await reenter(bound, body, options, 5000, (call) => client.bind(call));
    expect(section).toMatchObject({ peak: 1, visits: options.calls ?? 1 });
  });
}
