// A NestJS service takes racing bookings and duplicate requests, then gets SIGTERM while it holds a lock.
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { onStage, post, tally, times } from '../stage.js';

await onStage(async ({ redis, start }) => {
  const service = start<string>(new URL('server.ts', import.meta.url), {
    TSX_TSCONFIG_PATH: fileURLToPath(new URL('tsconfig.json', import.meta.url)),
  });
  const seats = `${await service.next()}/seats`;

  console.log(`Bookings of seat 1: ${tally(await times(5, (user) => post(`${seats}/1/book/user-${user}`)))}`);
  const refusal = await fetch(`${seats}/1/book/latecomer`, { method: 'POST' });
  console.log(`The service's own exception: ${refusal.status} ${await refusal.text()}`);
  console.log(`Ticket requests: ${tally(await times(5, () => post(`${seats}/1/ticket`)))}`);

  const booking = post(`${seats}/2/book/last-user`, { connection: 'close' });
  while (!(await redis.exists('lock:seat:2', 'seat:2'))) await sleep(5);
  await service.kill('SIGTERM');
  console.log(`SIGTERM during a booking: ${await booking}, seat 2 went to ${await redis.get('seat:2')}`);
  console.log(`Locks left behind: ${await redis.exists('lock:seat:2')}`);
});
