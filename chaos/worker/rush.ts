// A rush: every worker takes the same locks back to back, so that a waiter with no claim to a turn starves.
import { setTimeout as sleep } from 'node:timers/promises';
import type { RLock } from 'latchwork';
import { now } from '../history.js';
import { NAMES } from '../objects.js';
import type { Flow } from './flow.js';
import type { Tools } from './workloads.js';

const HOLD = 20;
/** It is counted in turns, so that a slow machine shows starvation as well as a fast one. */
const TURNS = 30;
const LONGEST_RUSH = 30_000;

const holdBriefly = (flow: Flow, operation: string, names: string[], lock: RLock): Promise<boolean> =>
  flow.call({ operation, names }, () => lock.withLock(({ signal }) => flow.work(signal, { length: HOLD })));

export async function rush({ client, voters }: Tools, flowOf: (label: string) => Flow): Promise<void> {
  const end = now() + LONGEST_RUSH;
  const takeTurns = async (operation: string, name: string, lock: RLock): Promise<void> => {
    const flow = flowOf(name);
    for (let turn = 0; turn < TURNS && now() < end; turn++) await holdBriefly(flow, operation, [name], lock);
  };
  const redLock = client.getRedLock(...voters.map((voter) => voter.getLock(NAMES.busyRed)));
  let isOver = false;
  const turns = Promise.all([
    ...NAMES.busy.map((name) => takeTurns('lock', name, client.getLock(name))),
    takeTurns('red', NAMES.busyRed, redLock),
  ]).then(() => (isOver = true));

  const flow = flowOf('multi');
  while (!isOver) {
    // MultiLocks that came back to back would keep their members in step, and so all free at once.
    await sleep(flow.random.between(300, 1000));
    await holdBriefly(flow, 'multi', NAMES.busy, client.getMultiLock(...NAMES.busy));
  }
  await turns;
}
