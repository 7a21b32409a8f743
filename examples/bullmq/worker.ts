import { setTimeout as sleep } from 'node:timers/promises';
import { type Job, Worker } from 'bullmq';
import { LockLostError } from 'latchwork';
import { client, db } from '../app.js';
import { type Export, QUEUE, queueOptions } from './queue.js';

async function exportAccount({ id, data, attemptsMade }: Job<Export>): Promise<string> {
  // Only one attempt can adopt the ticket. A later one locks afresh, and others may have had the lock meanwhile.
  const adopted = await client.adopt(data.ticket).catch((error: unknown) => {
    if (!(error instanceof LockLostError)) throw error;
  });
  const hold = adopted ?? (await client.getLock(`export:${data.account}`).lock());
  try {
    if (await db.sismember('exported', id!)) return 'found it done';
    await sleep(50); // The export.
    if (data.flaky && attemptsMade === 0) throw new Error('The storage is down');
    hold.signal.throwIfAborted();
    await db.sadd('exported', id!);
    return adopted ? 'adopted the lock' : 'locked afresh';
  } finally {
    await hold.unlock();
  }
}

new Worker<Export, string>(QUEUE, exportAccount, queueOptions).on('completed', (job, how) =>
  process.send?.(`${job.data.account}: attempt ${job.attemptsMade} ${how}`),
);
