// A consumer that must run in one process only. Every pod runs this same file.
import { setTimeout as sleep } from 'node:timers/promises';
import { client, db } from '../app.js';

const election = client.getLeaderElection('consumer', { takeoverTime: '2s', label: process.env.POD });

process.once('SIGTERM', () => void client.close());
process.send?.('standing');

await election.lead(async ({ signal, token }) => {
  while (!signal.aborted) {
    await db.rpush('handled', token); // The work.
    await sleep(20);
  }
});

db.disconnect();
process.disconnect?.();
