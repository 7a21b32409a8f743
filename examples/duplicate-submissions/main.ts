// 100 concurrent POSTs to two servers carry only 3 different idempotency keys.
import { onStage, post, tally, times } from '../stage.js';

await onStage(async ({ redis, start }) => {
  const servers = await times(2, () => start<string>(new URL('server.ts', import.meta.url)).next());
  const statuses = await times(100, (request) =>
    post(`${servers[request % 2]}/orders`, { 'idempotency-key': `order-${request % 3}` }),
  );
  console.log(`Responses: ${tally(statuses)}`);
  console.log(`Orders stored: ${tally(await redis.lrange('orders', 0, -1))}`);
});
