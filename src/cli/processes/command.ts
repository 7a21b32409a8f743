import { spawn, type StdioOptions } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { CliError, exitCodeOfSignal } from '../exit-codes.js';
import { Descendants } from './descendants.js';
import { INHERITED_DESCRIPTORS } from './descriptors.js';
import { createMarker, type Marker, variableOf } from './marker.js';
import { listProcesses } from './process-table.js';
import { GroupSignalProbe } from './terminal.js';

const TRACKING_INTERVAL = 1000;

/** A running command with all of its descendants. */
export class Command {
  /** The command's own exit code, as a shell would give it. Rejects if it could not be started. */
  readonly exited: Promise<number>;
  readonly #marker = createMarker();
  readonly #descendants = new Descendants(this.#marker);
  readonly #guard = spawn(process.execPath, [join(__dirname, 'cli-guard.js'), JSON.stringify(this.#marker)], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
    env: { ...process.env, NODE_OPTIONS: '' },
  });
  #probe: GroupSignalProbe | undefined;
  #tracking: NodeJS.Timeout | undefined;
  #pid: number | undefined;

  /**
   * Node can give a child a process group only together with a session, which has no terminal. So a command
   * that `sharesTerminal` stays in our group.
   */
  constructor(
    argv: string[],
    private readonly sharesTerminal: boolean,
  ) {
    this.exited = this.#run(argv);
  }

  /** SIGTERM goes to every descendant. Other signals mean what the command says, and go to its group. */
  async forward(signal: NodeJS.Signals): Promise<void> {
    const delivered = await this.#probe?.groupGot(signal);
    const ourGroup = listProcesses().find(({ pid }) => pid === process.pid)?.group;
    const recipients = this.#descendants
      .running()
      .filter(({ group }) => (group === ourGroup ? !delivered : signal === 'SIGTERM' || group === this.#pid));
    this.#descendants.signal(signal, recipients);
  }

  resume(): void {
    this.#descendants.signal('SIGCONT');
  }

  /** Ends whatever is left: SIGTERM, and SIGKILL for what outlasts the grace. */
  async stop(graceIsOver: () => boolean, onSurvivors: (pids: number[]) => void): Promise<void> {
    try {
      if (!(await this.#descendants.terminate(graceIsOver))) await this.#descendants.kill(onSurvivors);
      this.#guard.kill('SIGKILL');
    } finally {
      clearInterval(this.#tracking);
      this.#probe?.close();
      this.#probe = undefined;
      this.#guard.stdin.destroy(); // If we failed above, the guard takes over.
    }
    await this.exited;
  }

  async #run([program = '', ...args]: string[]): Promise<number> {
    if (this.#guard.pid === undefined) await once(this.#guard, 'spawn'); // Rejects with the reason.
    this.#guard.stdin.on('error', () => {});
    if (this.sharesTerminal) this.#probe = new GroupSignalProbe();
    try {
      const child = spawn(program, args, {
        detached: !this.sharesTerminal,
        stdio: descriptorsFor(this.#marker),
        env: { ...process.env, [variableOf(this.#marker)]: '1' },
      });
      if (child.pid !== undefined) this.#track(child.pid);
      const [code, signal] = (await once(child, 'exit')) as [number, NodeJS.Signals | null];
      return signal ? exitCodeOfSignal(signal) : code;
    } catch (error) {
      if (this.#pid !== undefined) throw error;
      const { code } = error as NodeJS.ErrnoException;
      throw code === 'ENOENT'
        ? new CliError('COMMAND_NOT_FOUND', `${program}: command not found.`)
        : new CliError('COMMAND_NOT_EXECUTABLE', `${program}: cannot be run (${code}).`);
    }
  }

  #track(pid: number): void {
    const tellGuard = (): boolean => this.#guard.stdin.write(`${JSON.stringify(this.#descendants.known)}\n`);
    this.#pid = pid;
    this.#descendants.add(pid);
    tellGuard();
    this.#tracking = setInterval(() => {
      try {
        this.#descendants.track();
        tellGuard();
      } catch {
        // A machine that is short of processes or files for a moment is no reason to kill the command.
      }
    }, TRACKING_INTERVAL);
  }
}

/** Each descriptor keeps its number. */
function descriptorsFor({ descriptor = 0 }: Marker): StdioOptions {
  const passed = [0, 1, 2, ...INHERITED_DESCRIPTORS, descriptor];
  return Array.from({ length: Math.max(...passed) + 1 }, (_, fd) => (passed.includes(fd) ? fd : 'ignore'));
}
