// One party of the contract, in a process of its own.
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createClient } from 'latchwork';
import { aborted, inNewFlow, sleep, times } from '../support/helpers.js';
import { type Address, DEFINITIONS, type KindName, redisOption } from './kinds.js';

export interface Order {
  scenario: keyof typeof scenarios;
  kind: KindName;
  name: string;
  addresses: Address[];
  options: object;
  counterFile?: string;
  stallFor?: number;
  clockSkew?: number;
}
export type Report = string;

const order: Order = JSON.parse(process.argv[2]);
if (order.clockSkew) {
  const now = Date.now;
  Date.now = () => now() + order.clockSkew!;
}

const clients = order.addresses.map((address) =>
  createClient({ ...order.options, redis: redisOption(address) }),
);
const kind = DEFINITIONS[order.kind];
const subject = () => kind.make(clients, order.name);
const rival = () => (kind.rival ?? kind.make)(clients, order.name);
const say = (report: Report) => new Promise((resolve) => process.send!(report, resolve));
const toldToGo = () => once(process, 'message');
const outcome = (promise: Promise<unknown>) =>
  promise.then(
    () => 'ok',
    (error) => error.code,
  );

const scenarios = {
  async hold() {
    const hold = await subject().lock();
    hold.signal.addEventListener('abort', () => say(`aborted ${hold.signal.reason.code}`));
    await Promise.all([toldToGo(), say('held')]);
    await say(`unlock ${await outcome(hold.unlock())}`);
  },

  /** Returns straight from a blocked event loop, before any timer has had a chance to tell it. */
  async stall() {
    const work = subject().withLock(async () => {
      await say('held');
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, order.stallFor);
    });
    await say(`withLock ${await outcome(work)}`);
  },

  /** Increments that lose updates unless they exclude each other, and reads that must see no change. */
  async count() {
    const read = () => Number(readFileSync(order.counterFile!, 'utf8'));
    await Promise.all([toldToGo(), say('ready')]);
    await times(3, async () => {
      for (let round = 0; round < 5; round++) {
        await rival().withLock(async () => {
          const value = read();
          await sleep(1);
          writeFileSync(order.counterFile!, String(value + 1));
        });
        await subject().withLock(async () => {
          const value = read();
          await sleep(1);
          if (read() !== value) throw new Error('The counter changed under a holder.');
        });
      }
    });
  },

  async closeWhileBusy() {
    const hold = await subject().lock();
    const waiters = times(3, () => inNewFlow(() => outcome(rival().lock())));
    await Promise.all([toldToGo(), say('held')]);
    await close(50);
    await say(`holder ${((await aborted(hold.signal)) as { code: string }).code}`);
    await say(`waiters ${[...new Set(await waiters)]}`);
  },
};

const close = (grace: number) => Promise.all(clients.map((client) => client.close({ grace })));

await scenarios[order.scenario]();
await close(1000);
// No process.exit: the process must end by itself.
