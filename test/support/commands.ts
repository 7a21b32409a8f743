// Counts what Redis runs, inside scripts too. The server must be the test's own.
import type { Redis } from 'ioredis';

/** How many scripts `action` made Redis run, and how many commands those ran. */
export async function costOf(redis: Redis, action: () => Promise<unknown>) {
  await redis.config('RESETSTAT');
  await action();
  const stats = [...(await redis.info('commandstats')).matchAll(/^cmdstat_(\S+):calls=(\d+)/gm)];
  const calls = (names: RegExp) =>
    stats.reduce((sum, [, name, count]) => (names.test(name!) ? sum + Number(count) : sum), 0);
  const scripts = calls(/^eval/);
  const commands = calls(/^(?!eval|info|config|client|hello|ping|.*subscribe)/);
  return { scripts, commands, perScript: commands / scripts, calls };
}
