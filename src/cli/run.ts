import type { LatchworkClient } from '../index.js';
import { duration, type Invocation } from './arguments.js';
import { CliError, EXIT } from './exit-codes.js';
import type { Output } from './output.js';
import { Supervisor } from './supervisor.js';

const DEFAULT_KILL_AFTER = 2000;

export async function run(
  client: LatchworkClient,
  { name, argv, flags }: Invocation,
  output: Output,
): Promise<number> {
  if (process.platform === 'win32')
    throw new CliError('USAGE', 'run needs process groups: Windows has none.');
  const waitTime = duration(flags, 'wait');
  const within = duration(flags, 'once-within');
  const supervisor = new Supervisor(argv, duration(flags, 'kill-after') ?? DEFAULT_KILL_AFTER);
  const { interrupted } = supervisor;
  const job = ({ signal }: { signal: AbortSignal }): Promise<number> => supervisor.run(signal);

  try {
    const outcome =
      within === undefined
        ? { ran: true, value: await client.getLock(name).withLock({ waitTime, signal: interrupted }, job) }
        : await client.runOnce(name, { within }, job);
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
