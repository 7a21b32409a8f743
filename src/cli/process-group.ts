import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { CliError, exitCodeOfSignal } from './exit-codes.js';

const POLL_INTERVAL = 20;

/**
 * If we are killed outright, the lease runs out with nobody to stop the command. This script, in a process of
 * its own, reads the group's id and kills the group when its input ends, which our death causes.
 */
const GUARD = `let group = '';
process.stdin.on('data', (text) => (group += text)).on('close', () => group && process.kill(-group, 'SIGKILL'));`;

/** A command and the processes that it starts, signalled as one. */
export class ProcessGroup {
  /** The command's own exit code, as a shell would give it. Rejects if it could not be started. */
  readonly exited: Promise<number>;
  readonly #guard = spawn(process.execPath, ['-e', GUARD], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
    env: { ...process.env, NODE_OPTIONS: '' },
  });
  #id: number | undefined;

  constructor([program = '', ...args]: string[]) {
    this.exited = this.#run(program, args).catch(({ code }: NodeJS.ErrnoException) => {
      this.#guard.kill('SIGKILL');
      throw code === 'ENOENT'
        ? new CliError('COMMAND_NOT_FOUND', `${program}: command not found.`)
        : new CliError('COMMAND_NOT_EXECUTABLE', `${program}: cannot be run (${code}).`);
    });
  }

  async #run(program: string, args: string[]): Promise<number> {
    if (this.#guard.pid === undefined) await once(this.#guard, 'spawn'); // Rejects with the reason.
    const leader = spawn(program, args, { detached: true, stdio: 'inherit' });
    this.#id = leader.pid;
    this.#guard.stdin.on('error', () => {}).write(String(this.#id ?? ''));
    const [code, signal] = (await once(leader, 'exit')) as [number, NodeJS.Signals | null];
    return signal ? exitCodeOfSignal(signal) : code;
  }

  /** False when no process is left that we may signal. */
  signal(signal: NodeJS.Signals | 0): boolean {
    try {
      return this.#id !== undefined && process.kill(-this.#id, signal);
    } catch {
      return false;
    }
  }

  /** Ends whatever is left of the group: SIGTERM, and SIGKILL for what outlasts `killAfter`. */
  async stop(killAfter: number): Promise<void> {
    const deadline = performance.now() + killAfter;
    let alive = this.signal('SIGTERM');
    while (alive && performance.now() < deadline) {
      await sleep(POLL_INTERVAL);
      alive = this.signal(0);
    }
    if (alive) this.signal('SIGKILL');
    await this.exited;
    this.#guard.kill('SIGKILL');
  }
}
