import { type Client, currentHold, type RunOnceResult } from '../index.js';
import { duration, type Invocation, leaseOf, SHORTEST_LEASE } from './arguments.js';
import { EXIT } from './exit-codes.js';
import type { Output } from './output.js';
import { Supervisor } from './supervisor.js';

const DEFAULT_KILL_AFTER = 2000;

export async function run(
  client: Client,
  { name, argv, flags }: Invocation,
  output: Output,
): Promise<number> {
  const waitTime = duration(flags, 'wait');
  const within = duration(flags, 'once-within', SHORTEST_LEASE);
  const killAfter = duration(flags, 'kill-after') ?? DEFAULT_KILL_AFTER;
  const supervisor = new Supervisor(argv, { lease: leaseOf(flags), killAfter }, output);
  const { interrupted } = supervisor;
  const job = (): Promise<number> => supervisor.run(currentHold()!);

  async function runJob(): Promise<RunOnceResult<number>> {
    const [lock, options] = [client.getLock(name), { waitTime, signal: interrupted }];
    if (within === undefined) return { ran: true, value: await lock.withLock(options, job) };
    const outcome = await client.runOnce(name, { within }, job);
    if (outcome.ran || waitTime === undefined) return outcome;
    // A run holds the lock of its name, so this waits for its end.
    await lock.withLock(options, () => {});
    return client.runOnce(name, { within }, job);
  }

  try {
    const outcome = await runJob();
    if (!outcome.ran) {
      output.note({ name, ran: false }, [`latchwork: skipped: "${name}" is running or has run recently.`]);
      return EXIT.OK;
    }
    output.note({ name, ran: true, exitCode: outcome.value }, []);
    return outcome.value;
  } catch (error) {
    if (interrupted.aborted) return interrupted.reason as number;
    throw error;
  }
}
