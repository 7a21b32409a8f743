// Three processes share two limits: one that makes their own calls wait, and one that turns requests away.
import { onStage, post, tally, times } from '../stage.js';

await onStage(async ({ start }) => {
  const servers = await times(3, () => start<string>(new URL('server.ts', import.meta.url)).next());

  const logins = await times(30, (index) => post(`${servers[index % 3]}/login/alice`));
  console.log(`Logins by one user (5 a minute): ${tally(logins)}`);
  const refusal = await fetch(`${servers[0]}/login/alice`, { method: 'POST' });
  console.log(`The next one: ${await refusal.text()}`);

  const startedAt = performance.now();
  const messages = await times(30, (index) => post(`${servers[index % 3]}/sms`));
  const seconds = (performance.now() - startedAt) / 1000;
  console.log(`Messages (10 in any half second): ${tally(messages)}, in ${seconds.toFixed(1)} s`);
});
