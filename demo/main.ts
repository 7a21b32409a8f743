import { setTimeout as sleep } from 'node:timers/promises';
import { onStage, type Stage, times } from '../examples/stage.js';
import type { Sale } from './seller.js';

const SELLERS = 4;
const BUYERS = 200;
const STOCK = 10;
const LEASE = 2000;

async function flashSale({ redis, start }: Stage): Promise<void> {
  console.log(`Flash sale: ${SELLERS} processes sell ${STOCK} items to ${BUYERS} buyers.`);
  const sellers = await times(SELLERS, () => start<number>(new URL('seller.ts', import.meta.url)));
  const reports = (): Promise<number[]> => Promise.all(sellers.map((seller) => seller.next()));
  await reports(); // The first says that the seller is ready.

  for (const locked of [false, true]) {
    await redis.set('stock', STOCK);
    for (const seller of sellers) seller.send({ buyers: BUYERS / SELLERS, locked } satisfies Sale);
    const sold = (await reports()).reduce((sum, count) => sum + count);
    const verdict = sold === STOCK ? 'exact' : `oversold by ${sold - STOCK}`;
    console.log(`  ${locked ? 'With the lock:   ' : 'Without the lock:'} ${sold} sold, ${verdict}`);
  }
}

async function crash({ start }: Stage): Promise<void> {
  console.log(`\nCrash: the lease is ${LEASE / 1000} s, and is renewed while its holder lives.`);
  const contender = () => start<string>(new URL('holder.ts', import.meta.url), { LEASE: `${LEASE}` });
  const holding = (message: string): boolean => message === 'holding';

  const holder = contender();
  await holder.next(holding);
  console.log(`  Process ${holder.pid} holds the lock.`);
  const waiter = contender();
  await waiter.next();
  await sleep(LEASE * 1.25);
  if (waiter.inbox.some(holding)) throw new Error('The lease ran out under a live holder.');
  console.log(`  Process ${waiter.pid} has waited longer than a lease, and still waits.`);

  await holder.kill('SIGKILL');
  const killedAt = performance.now();
  console.log(`  Process ${holder.pid} is killed with SIGKILL.`);
  await waiter.next(holding);
  console.log(
    `  Process ${waiter.pid} takes over ${((performance.now() - killedAt) / 1000).toFixed(1)} s later.`,
  );
}

await onStage(async (stage) => {
  await flashSale(stage);
  await crash(stage);
});
