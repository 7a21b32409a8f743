// Node processes that can be messaged, paused and killed. A child talks with `process.send` and
// `process.on('message')`.
import { type Serializable, fork } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';
import { killWithParent } from './reaper.js';

export interface ChildOptions {
  args?: string[];
  /** Added to this process's environment. */
  env?: NodeJS.ProcessEnv;
  execArgv?: string[];
}

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

export interface Child<Message> {
  readonly pid: number;
  /** What has arrived and has not been taken by `next`. */
  readonly inbox: Message[];
  /** Standard output and error so far. */
  readonly output: string;
  readonly exited: Promise<Exit>;
  send(message: Serializable): void;
  /** Takes the oldest message that `wanted` accepts. Rejects, with the output, if the child ends first. */
  next(wanted?: (message: Message) => boolean): Promise<Message>;
  /** SIGKILL by default. Harmless once the child has ended. */
  kill(signal?: NodeJS.Signals): Promise<Exit>;
  pause(): void;
  resume(): void;
}

const TSX = pathToFileURL(createRequire(import.meta.url).resolve('tsx')).href;

/** Runs a JavaScript or TypeScript file. The child never outlives this process. */
export function startChild<Message = unknown>(
  file: string | URL,
  { args = [], env, execArgv = [] }: ChildOptions = {},
): Child<Message> {
  const loader = /\.[cm]?ts$/.test(String(file)) ? ['--import', TSX] : [];
  const child = fork(file, args, {
    env: { ...process.env, ...env },
    execArgv: [...loader, ...execArgv],
    silent: true,
  });
  killWithParent(child);

  const inbox: Message[] = [];
  const changes = new EventEmitter().setMaxListeners(0);
  let output = '';
  let exit: Exit | undefined;
  for (const stream of [child.stdout, child.stderr]) stream?.on('data', (chunk) => (output += chunk));
  child.on('error', (error) => (output += `${error.message}\n`));
  child.on('message', (message) => {
    inbox.push(message as Message);
    changes.emit('change');
  });
  const exited = new Promise<Exit>((resolve) => {
    child.once('close', (code, signal) => {
      resolve((exit = { code, signal }));
      changes.emit('change');
    });
  });

  return {
    pid: child.pid!,
    inbox,
    exited,
    get output() {
      return output;
    },
    send: (message) => void child.send(message),
    async next(wanted = () => true) {
      for (;;) {
        const index = inbox.findIndex(wanted);
        if (index >= 0) return inbox.splice(index, 1)[0]!;
        if (exit) throw new Error(`The child ended (${exit.signal ?? exit.code}):\n${output}`);
        await once(changes, 'change');
      }
    },
    kill(signal = 'SIGKILL') {
      child.kill(signal);
      return exited;
    },
    pause: () => void child.kill('SIGSTOP'),
    resume: () => void child.kill('SIGCONT'),
  };
}
