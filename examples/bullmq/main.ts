// An HTTP request takes a lock and queues a BullMQ job. A worker in another process releases the lock.
import { onStage, post, tally, times } from '../stage.js';

await onStage(async ({ start }) => {
  const server = await start<string>(new URL('server.ts', import.meta.url)).next();
  const statuses = await times(20, () => post(`${server}/exports/alice`));
  console.log(`While the job is queued: ${tally(statuses)}`);

  const worker = start<string>(new URL('worker.ts', import.meta.url));
  console.log(await worker.next());
  console.log(`After the job: ${await post(`${server}/exports/alice`, { 'x-flaky': 'yes' })}`);
  console.log(await worker.next());
});
