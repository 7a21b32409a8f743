import { setTimeout as sleep } from 'node:timers/promises';
import cron from 'node-cron';
import { client, db } from '../app.js';

cron.schedule('* * * * * *', async ({ date: tick }) => {
  await sleep(Number(process.env.LATENESS)); // A slow clock, or a busy event loop.
  // `tick` is the scheduled time, so it is the same on every pod, however late each one is.
  const { ran } = await client.runOnce('report', { tick }, async () => {
    await sleep(50); // The job.
    await db.rpush('reports', tick.getTime());
  });
  process.send?.({ tick: tick.getTime(), ran });
});
