import { setTimeout as sleep } from 'node:timers/promises';
import { RedisUnavailableError } from '../index.js';
import type { Output } from './output.js';

const INTERVAL = 1000;
/** A look scans every key. On a large server the pause grows, so that looking takes at most a third of the time. */
const PAUSE_PER_LOOK = 2;

/** Shows what `look` gives, again and again, until a signal ends the process or nobody reads its output. */
export async function watch<T>(
  look: () => Promise<T>,
  render: (data: T) => string[],
  output: Output,
): Promise<void> {
  let reading = true;
  process.stdout.once('error', () => (reading = false));
  for (let isFirst = true; reading; isFirst = false) {
    const startedAt = performance.now();
    let pause = INTERVAL;
    try {
      const data = await look();
      output.redraw(data, [new Date().toISOString(), ...render(data)]);
      pause = Math.max(pause, (performance.now() - startedAt) * PAUSE_PER_LOOK);
    } catch (error) {
      // A failover is when one watches. A wrong address should still fail.
      if (isFirst || !(error instanceof RedisUnavailableError)) throw error;
      if (output.redraws) output.redraw(null, [new Date().toISOString()]);
      output.problem('warning', error.code, error.message);
    }
    await sleep(pause);
  }
}
