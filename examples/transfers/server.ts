import { client, db, serve } from '../app.js';

async function transfer(from: string, to: string, amount: number): Promise<boolean> {
  // Both or neither, in any order. Two nested locks would deadlock with a transfer the other way.
  await using hold = await client.getMultiLock(`lock:${from}`, `lock:${to}`).lock({ waitTime: '20s' });
  const fromBalance = Number(await db.get(`balance:${from}`));
  const toBalance = Number(await db.get(`balance:${to}`));
  if (fromBalance < amount) return false;
  hold.signal.throwIfAborted();
  await db.mset(`balance:${from}`, fromBalance - amount, `balance:${to}`, toBalance + amount);
  return true;
}

serve(async ({ url = '' }) => {
  const [, , from, to, amount] = url.split('/');
  if (!from || !to || from === to || !(Number(amount) > 0)) return { status: 400 };
  return { status: (await transfer(from, to, Number(amount))) ? 200 : 402 };
});
