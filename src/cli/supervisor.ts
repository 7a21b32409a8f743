import { once } from 'node:events';
import { exitCodeOfSignal } from './exit-codes.js';
import { ProcessGroup } from './process-group.js';

const ENDING_SIGNALS = ['SIGTERM', 'SIGINT', 'SIGHUP', 'SIGQUIT', 'SIGUSR1', 'SIGUSR2'] as const;

/** Keeps a command's life within its lock's, and stands in for it towards signals. */
export class Supervisor {
  readonly #interruption = new AbortController();
  #group: ProcessGroup | undefined;

  constructor(
    private readonly argv: string[],
    private readonly killAfter: number,
  ) {
    for (const signal of ENDING_SIGNALS) {
      process.on(signal, () => {
        if (this.#group) this.#group.signal(signal);
        else this.#interruption.abort(exitCodeOfSignal(signal));
      });
    }
    process.on('SIGWINCH', () => this.#group?.signal('SIGWINCH'));
    // Ctrl-Z would suspend the renewals and leave the command running.
    process.on('SIGTSTP', () => {});
  }

  /** Aborts, with the exit code as its reason, on a signal that comes before the command has started. */
  get interrupted(): AbortSignal {
    return this.#interruption.signal;
  }

  /** Gives the command's exit code once all of its processes have ended. */
  async run(lost: AbortSignal): Promise<number> {
    lost.throwIfAborted();
    this.interrupted.throwIfAborted();
    const group = (this.#group = new ProcessGroup(this.argv));
    try {
      await Promise.race([group.exited, once(lost, 'abort')]);
    } finally {
      await group.stop(this.killAfter);
    }
    lost.throwIfAborted();
    return group.exited;
  }
}
