import { once } from 'node:events';
import type { Hold } from '../index.js';
import { exitCodeOfSignal } from './exit-codes.js';
import { LeaseWatch } from './lease-watch.js';
import type { Output } from './output.js';
import { Command } from './processes/command.js';
import { requireProcessTable } from './processes/process-table.js';
import { hasTerminal, isUnderNohup } from './processes/terminal.js';

const ENDING_SIGNALS = ['SIGTERM', 'SIGINT', 'SIGHUP', 'SIGQUIT', 'SIGUSR1', 'SIGUSR2'] as const;

/** Ctrl-Z, and a background job's use of the terminal. */
const SUSPENDING_SIGNALS = ['SIGTSTP', 'SIGTTIN', 'SIGTTOU'] as const;

/** Lets a program that tidies the screen before it suspends itself get that far. */
const RESUME_DELAY = 250;

/** Keeps a command's life within its lock's, and stands in for it towards signals. */
export class Supervisor {
  readonly #interruption = new AbortController();
  readonly #sharesTerminal: boolean;
  #command: Command | undefined;

  constructor(
    private readonly argv: string[],
    private readonly times: { lease: number; killAfter: number },
    private readonly output: Output,
  ) {
    requireProcessTable();
    const nohup = isUnderNohup();
    this.#sharesTerminal = !nohup && hasTerminal();
    for (const signal of ENDING_SIGNALS) {
      process.on(signal, () => {
        if (nohup && signal === 'SIGHUP') return;
        if (this.#command) void this.#command.forward(signal);
        else this.#interruption.abort(exitCodeOfSignal(signal));
      });
    }
    if (!this.#sharesTerminal) process.on('SIGWINCH', () => void this.#command?.forward('SIGWINCH'));
    // Suspended, we could not renew. A shell that sees us running will not resume the command, so we do.
    for (const signal of SUSPENDING_SIGNALS) {
      process.on(signal, () => {
        if (this.#sharesTerminal) setTimeout(() => this.#command?.resume(), RESUME_DELAY).unref();
      });
    }
  }

  /** Aborts, with the exit code as its reason, on a signal that comes before the command has started. */
  get interrupted(): AbortSignal {
    return this.#interruption.signal;
  }

  /** Gives the command's exit code once all of its processes have ended. */
  async run(hold: Hold): Promise<number> {
    const { lease, killAfter } = this.times;
    const watch = await LeaseWatch.start(hold, lease, killAfter);
    if (this.interrupted.aborted) watch.close();
    this.interrupted.throwIfAborted();
    const command = (this.#command = new Command(this.argv, this.#sharesTerminal));
    try {
      await Promise.race([command.exited, once(watch.mustStop, 'abort')]);
    } finally {
      const deadline = performance.now() + killAfter;
      const graceIsOver = (): boolean => watch.mustKill.aborted || performance.now() >= deadline;
      await command.stop(graceIsOver, (pids) => this.#warnOfSurvivors(pids)).finally(() => watch.close());
    }
    hold.signal.throwIfAborted();
    watch.mustStop.throwIfAborted();
    return command.exited;
  }

  #warnOfSurvivors(pids: number[]): void {
    const message = `Waiting for processes of the command that SIGKILL did not end: ${pids.join(', ')}.`;
    this.output.problem('warning', 'COMMAND_SURVIVED', message);
  }
}
