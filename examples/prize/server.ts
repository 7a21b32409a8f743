import { setTimeout as sleep } from 'node:timers/promises';
import { client, db, serve } from '../app.js';

// Written as it would be with Redisson in Java.
serve(async ({ url = '' }) => {
  const [, , code, user = ''] = url.split('/');
  const lock = client.getLock(`lock:prize:${code}`);
  try {
    if (!(await lock.tryLock({ waitTime: '5s' }))) return { status: 503, body: 'Busy, try again' };
    if (await db.llen(`winners:${code}`)) return { status: 409, body: 'Already redeemed' };
    await sleep(20); // The check of the user's claim.
    if (!lock.isHeldByCurrentThread()) return { status: 503, body: 'Took too long, try again' };
    await db.rpush(`winners:${code}`, user);
    return { status: 200, body: 'You won' };
  } finally {
    if (lock.isHeldByCurrentThread()) await lock.unlock();
  }
});
