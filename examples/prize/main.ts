// 20 users try to redeem the same prize code at once, through two servers.
import { onStage, post, tally, times } from '../stage.js';

await onStage(async ({ redis, start }) => {
  const servers = await times(2, () => start<string>(new URL('server.ts', import.meta.url)).next());
  const statuses = await times(20, (user) => post(`${servers[user % 2]}/redeem/GOLD/user-${user}`));
  console.log(`Responses (200 won, 409 came too late): ${tally(statuses)}`);
  console.log(`Winners: ${(await redis.lrange('winners:GOLD', 0, -1)).join(', ')}`);
});
