// One payment is sent 50 times at once to two servers, once more afterwards, and then with another amount.
import { onStage, tally, times } from '../stage.js';

await onStage(async ({ redis, start }) => {
  const servers = await times(2, () => start<string>(new URL('server.ts', import.meta.url)).next());
  async function pay(server: number, body: string): Promise<string> {
    const headers = { 'idempotency-key': 'order-7' };
    const response = await fetch(`${servers[server % 2]}/payments`, { method: 'POST', headers, body });
    return `${response.status} ${await response.text()}`;
  }
  const responses = [...(await times(50, (server) => pay(server, '25 EUR'))), await pay(0, '25 EUR')];
  console.log(`Responses: ${tally(responses)}`);
  console.log(`Another amount: ${await pay(1, '99 EUR')}`);
  console.log(`Charges: ${tally(await redis.lrange('charges', 0, -1))}`);
});
