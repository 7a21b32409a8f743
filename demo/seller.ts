// Sells to a crowd of concurrent buyers when told to, and reports how many got an item.
import { setTimeout as sleep } from 'node:timers/promises';
import { client, db } from '../examples/app.js';

export interface Sale {
  buyers: number;
  locked: boolean;
}

const lock = client.getLock('lock:stock');

async function buy(): Promise<boolean> {
  const stock = Number(await db.get('stock'));
  if (stock <= 0) return false;
  await sleep(10); // The payment.
  await db.set('stock', stock - 1);
  return true;
}

process.on('message', async ({ buyers, locked }: Sale) => {
  const purchases = Array.from({ length: buyers }, () => (locked ? lock.withLock(buy) : buy()));
  process.send?.((await Promise.all(purchases)).filter(Boolean).length);
});
process.send?.(0);
