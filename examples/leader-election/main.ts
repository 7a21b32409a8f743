// Three pods stand for one job. The first leader is shut down and the second is killed.
import { createClient } from 'latchwork';
import { onStage, times } from '../stage.js';

await onStage(async ({ redis, start }) => {
  const pods = await times(3, (pod) => start(new URL('pod.ts', import.meta.url), { POD: `pod-${pod}` }));
  await Promise.all(pods.map((pod) => pod.next((message) => message === 'standing')));

  const client = createClient({ redis });
  const signals: NodeJS.Signals[] = ['SIGTERM', 'SIGKILL'];
  let stoppedAt = 0;
  for await (const leader of client.getLeaderElection('consumer').watch()) {
    if (!leader) continue;
    const gap = stoppedAt ? ` after ${Math.round(performance.now() - stoppedAt)} ms` : '';
    const signal = signals.shift();
    console.log(`${leader.label} leads${gap}${signal ? `, and gets ${signal}` : ''}`);
    while ((await redis.lindex('handled', -1)) !== String(leader.token)); // Lets it do some work.
    if (!signal) break;
    stoppedAt = performance.now();
    void pods.find(({ pid }) => pid === leader.pid)!.kill(signal);
  }
  await client.close();

  const tokens = (await redis.lrange('handled', 0, -1)).map(Number);
  const inOrder = tokens.every((token, at) => at === 0 || token >= tokens[at - 1]!);
  console.log(`Work was done under ${new Set(tokens).size} tokens, ${inOrder ? 'in rising order' : 'mixed'}`);
});
