// 50 buyers rush two HTTP servers for 5 items.
import { onStage, post, tally, times } from '../stage.js';

await onStage(async ({ redis, start }) => {
  await redis.set('stock', 5);
  const servers = await times(2, () => start<string>(new URL('server.ts', import.meta.url)).next());
  const statuses = await times(50, (buyer) => post(`${servers[buyer % 2]}/buy`));
  console.log(`Responses (201 is sold, 410 is sold out): ${tally(statuses)}`);
  console.log(`Stock left: ${await redis.get('stock')}`);
});
