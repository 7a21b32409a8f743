import { setTimeout as sleep } from 'node:timers/promises';
import { client, db, serve } from '../app.js';

// All requests may share one lock object: the owner is the flow that took it.
const stockLock = client.getLock('lock:stock');

serve(() =>
  stockLock.withLock({ waitTime: '10s' }, async ({ signal }) => {
    const stock = Number(await db.get('stock'));
    if (stock === 0) return { status: 410, body: 'Sold out' };
    await sleep(10); // The payment.
    signal.throwIfAborted(); // Write nothing if the lock was lost meanwhile.
    await db.set('stock', stock - 1);
    return { status: 201, body: 'Yours' };
  }),
);
