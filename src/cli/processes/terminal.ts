import { spawn } from 'node:child_process';
import { closeSync, constants, fstatSync, openSync } from 'node:fs';
import { basename } from 'node:path';
import { isatty } from 'node:tty';

export function hasTerminal(): boolean {
  try {
    closeSync(openSync('/dev/tty', constants.O_RDONLY | constants.O_NONBLOCK));
    return true;
  } catch {
    return false;
  }
}

/**
 * `nohup` works by ignoring SIGHUP, which Node undoes before our code runs. Two traces remain: bash and zsh
 * name the program that they started in `$_`, and `nohup` moves all streams off the terminal, to a file.
 */
export function isUnderNohup(): boolean {
  if (basename(process.env._ ?? '') === 'nohup') return true;
  const stdout = fstatSync(1);
  return hasTerminal() && ![0, 1, 2].some((fd) => isatty(fd)) && !stdout.isFIFO() && !stdout.isSocket();
}

/**
 * Tells a signal to our whole process group, such as Ctrl-C, from one to us alone. A command in our group has
 * had the first kind already, and many take a second Ctrl-C as an order to skip their cleanup. Node does not
 * say who sent a signal, so an idle `cat` stands in the group, and dies of those that the group gets.
 */
export class GroupSignalProbe {
  #finish = startCat();

  /** Call it for each signal that arrives. */
  async groupGot(signal: NodeJS.Signals): Promise<boolean> {
    const finish = this.#finish;
    this.#finish = startCat();
    return (await finish()) === signal;
  }

  close(): void {
    void this.#finish();
  }
}

/** The result ends it, and gives the signal that it had died of, if any. */
function startCat(): () => Promise<NodeJS.Signals | null> {
  const cat = spawn('cat', { cwd: '/', stdio: ['pipe', 'ignore', 'ignore'] });
  const ended = new Promise<NodeJS.Signals | null>((resolve) => {
    cat.on('exit', (_code, signal) => resolve(signal)).on('error', () => resolve(null));
  });
  return () => {
    cat.stdin.destroy();
    cat.kill('SIGCONT');
    return ended;
  };
}
