// Another process with a client of its own. A message names a task, and the answer repeats the message's id.
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { createClient } from 'latchwork';

const { clockSkew = 0, ...clientOptions } = JSON.parse(process.argv[2]);

globalThis.Date = class extends Date {
  constructor(...parts) {
    super(...(parts.length > 0 ? parts : [Date.now()]));
  }
  static now() {
    return super.now() + clockSkew;
  }
};

const client = createClient(clientOptions).on('lost', () => {});
const redis = new Redis(clientOptions.redis);

const scopedForms = {
  fair: ({ name }, fn) => client.getFairLock(name).withLock(fn),
  fenced: ({ name }, fn) => client.getFencedLock(name).withLock(fn),
  read: ({ name }, fn) => client.getReadWriteLock(name).readLock().withLock(fn),
  write: ({ name }, fn) => client.getReadWriteLock(name).writeLock().withLock(fn),
  multi: ({ members }, fn) => client.getMultiLock(...members).withLock(fn),
  red: ({ name, urls }, fn) =>
    client.getRedLock(...urls.map((url) => clientOf(url).getLock(name))).withLock(fn),
  semaphore: ({ name, permits }, fn) => client.getSemaphore(name).withPermit({ permits }, fn),
  permit: ({ name }, fn) => client.getPermitExpirableSemaphore(name).withPermit(fn),
  flight: ({ name }, fn) => client.singleFlight(name, fn),
  once: ({ name, schedule }, fn) => client.runOnce(name, schedule, fn),
};

const clients = new Map();
function clientOf(url) {
  if (!clients.has(url)) clients.set(url, createClient({ ...clientOptions, redis: url }));
  return clients.get(url);
}

const tasks = {
  /** Answers once it is inside, and never leaves. */
  hold: (target) =>
    new Promise((inside) => scopedForms[target.kind](target, () => new Promise(() => inside()))),

  /** Appends `label` to the list `log` while inside. */
  visit: ({ log, label, ...target }) => scopedForms[target.kind](target, () => redis.rpush(log, label)),

  /** Takes turns in several flows. Each turn appends its entry and its exit to the list `log`. */
  async contend({ log, flows, rounds, ...target }) {
    const turn = async ({ token }) => {
      await redis.rpush(log, JSON.stringify({ step: 1, kind: target.kind, token, permits: target.permits }));
      await sleep(1);
      await redis.rpush(log, JSON.stringify({ step: -1, kind: target.kind, permits: target.permits }));
    };
    const flow = async () => {
      for (let round = 0; round < rounds; round++) await scopedForms[target.kind](target, turn);
    };
    await Promise.all(Array.from({ length: flows }, flow));
  },

  /** Many callers of one flight, whose work ends when the callers of every process have reached Redis. */
  async share({ name, callers, processes, fails }) {
    const work = async () => {
      await redis.incr(`${name}:runs`);
      while ((await redis.get(`${name}:arrived`)) < processes) await sleep(10);
      if (fails) throw Object.assign(new RangeError('down'), { code: 'ORIGIN' });
      return 'page';
    };
    const describe = (error) => `${error.name} ${error.code} ${error.message}`;
    const calls = Array.from({ length: callers }, () => client.singleFlight(name, work).catch(describe));
    await client.inspect(name);
    await redis.incr(`${name}:arrived`);
    return Promise.all(calls);
  },

  call: ({ factory, name, method, args = [] }) => client[factory](name)[method](...args),
};

process.on('message', async ({ id, task, input }) => process.send({ id, result: await tasks[task](input) }));
await client.getLock('ready').isLocked();
process.send({ id: 0 });
