import { Queue } from 'bullmq';
import { client, serve } from '../app.js';
import { type Export, QUEUE, queueOptions } from './queue.js';

const queue = new Queue<Export>(QUEUE, queueOptions);

serve(async ({ url, headers }) => {
  const account = url!.slice('/exports/'.length);
  const hold = await client.getLock(`export:${account}`).tryLock();
  if (!hold) return { status: 409, body: 'An export is under way' };
  // The lease covers the job's time in the queue. If the job is never added, it frees the lock.
  const ticket = await hold.transfer({ leaseTime: '5m' });
  await queue.add('export', { account, ticket, flaky: 'x-flaky' in headers }, { attempts: 3 });
  return { status: 202 };
});
