import { basename } from 'node:path';
import { type Client, currentHold } from '../index.js';
import { duration, type Invocation, leaseOf, SHORTEST_LEASE } from './arguments.js';
import { isHeldByEnclosingRun, tellDescendants } from './enclosing-runs.js';
import { CliError, EXIT } from './exit-codes.js';
import type { Output } from './output.js';
import { Supervisor } from './supervisor.js';

const DEFAULT_KILL_AFTER = 2000;
const LONGEST_LABEL = 200;

/** Tells `runOnce` that the command did not succeed. */
class CommandFailure extends Error {
  constructor(readonly exitCode: number) {
    super(`The command exited with ${exitCode}`);
  }
}

function selfWaitError(name: string, waitTime: number | undefined): CliError {
  return new CliError(
    waitTime === undefined ? 'DEADLOCK' : 'LOCK_TIMEOUT',
    `This would wait for itself: "${name}" is held by the latchwork run that started it. Leave out one of the two.`,
  );
}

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
  // Anyone who can read Redis sees the label, and arguments may be secrets. So may a command line typed as one word.
  const label = `latchwork run ${basename(argv[0]!.split(/[\s=]/)[0]!)}`.slice(0, LONGEST_LABEL);
  const selfWait = new AbortController();
  const options = { waitTime, signal: AbortSignal.any([interrupted, selfWait.signal]), label };
  const key = (flags['key-prefix'] ?? '') + name;
  // Beside the wait and not before it, so that an outage delays neither `--wait` nor a signal.
  if (within === undefined || waitTime !== undefined) {
    void isHeldByEnclosingRun(client, name, key).then(
      (isHeld) => isHeld && selfWait.abort(selfWaitError(name, waitTime)),
    );
  }
  tellDescendants(key);

  async function job(): Promise<void> {
    const exitCode = await supervisor.run(currentHold()!);
    if (exitCode !== EXIT.OK) throw new CommandFailure(exitCode);
  }

  function reportRun(exitCode: number): number {
    output.note({ name, ran: true, exitCode }, []);
    return exitCode;
  }

  try {
    if (within === undefined) {
      await client.getLock(name).withLock(options, job);
    } else if (!(await client.runOnce(name, { within, ...options }, job)).ran) {
      const reason = waitTime === undefined ? 'is running or has run' : 'has succeeded';
      output.note({ name, ran: false }, [`latchwork: skipped: "${name}" ${reason} recently.`]);
      return EXIT.OK;
    }
    return reportRun(EXIT.OK);
  } catch (error) {
    if (error instanceof CommandFailure) return reportRun(error.exitCode);
    if (interrupted.aborted) return interrupted.reason as number;
    throw error;
  }
}
