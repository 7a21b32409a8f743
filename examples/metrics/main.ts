// Ten requests queue for one lock, an eleventh outlives its lease, and then /metrics is scraped.
import { onStage, post, times } from '../stage.js';

await onStage(async ({ start }) => {
  const server = await start<string>(new URL('server.ts', import.meta.url)).next();
  await times(10, () => post(`${server}/work`));
  await post(`${server}/hang`);
  const scrape = await (await fetch(`${server}/metrics`)).text();
  console.log(scrape.replace(/^.*_bucket.*\n/gm, ''));
});
