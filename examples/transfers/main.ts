// One server moves 3 from checking to savings 50 times, while another moves 1 back 50 times.
import { onStage, post, tally, times } from '../stage.js';

await onStage(async ({ redis, start }) => {
  await redis.mset('balance:checking', 1000, 'balance:savings', 1000);
  const [one, other] = await times(2, () => start<string>(new URL('server.ts', import.meta.url)).next());
  const statuses = await times(100, (request) =>
    post(request % 2 ? `${one}/transfer/checking/savings/3` : `${other}/transfer/savings/checking/1`),
  );
  const [checking, savings] = await redis.mget('balance:checking', 'balance:savings');
  console.log(`Responses: ${tally(statuses)}`);
  console.log(`Balances: checking ${checking}, savings ${savings}`);
});
