import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';
import { DRIVER_DIR, REDISSON_VERSION } from './redisson-version.js';

/** A Redisson object's methods, by their Java names. Every call runs on one Java thread. */
export type JavaObject = Record<string, <Result = unknown>(...args: unknown[]) => Promise<Result>>;

export interface JavaClient {
  /** Opens the object of `RedissonClient.get<kind>(name)` on a Java thread of its own. */
  open(kind: string, ...names: string[]): JavaObject;
  /** Like `open`, but all the objects that the result opens share one thread. */
  thread(): JavaClient['open'];
}

export interface Jvm {
  /** Creates a Redisson client from the content of a Redisson configuration file. */
  connect(config: object): Promise<JavaClient>;
  /** What the JVM has logged: Redisson's warnings and errors. */
  log(): string;
  kill(): Promise<void>;
}

interface Reply {
  id: number;
  value?: unknown;
  error?: string;
}

const BUILD_DIR = join(DRIVER_DIR, 'target', REDISSON_VERSION);
const JAVA_ARGS = [
  // These start a short-lived JVM faster.
  '-XX:TieredStopAtLevel=1',
  '-XX:+UseSerialGC',
  '-Dorg.slf4j.simpleLogger.defaultLogLevel=warn',
  '-cp',
  [join(BUILD_DIR, 'classes'), join(BUILD_DIR, 'dependency', '*')].join(delimiter),
  'latchwork.interop.Driver',
];

export function startJvm(): Jvm {
  const java = spawn('java', JAVA_ARGS);
  const closed = once(java, 'close');
  const pending = new Map<number, (reply: Reply) => void>();
  let nextId = 0;
  let log = '';

  java.stderr.on('data', (chunk: Buffer) => (log += chunk.toString()));
  createInterface(java.stdout).on('line', (line) => {
    const reply = JSON.parse(line) as Reply;
    pending.get(reply.id)?.(reply);
    pending.delete(reply.id);
  });
  void closed.then(() => {
    if (!java.killed) pending.forEach((settle, id) => settle({ id, error: `The JVM exited:\n${log}` }));
  });

  async function send(request: object): Promise<unknown> {
    const id = nextId++;
    java.stdin.write(`${JSON.stringify({ id, ...request })}\n`);
    const reply = await new Promise<Reply>((resolve) => pending.set(id, resolve));
    if (reply.error) throw new Error(reply.error);
    return reply.value ?? null;
  }

  function newThread(client: string): JavaClient['open'] {
    const thread = randomUUID();
    return (kind, ...names) =>
      new Proxy<JavaObject>(
        {},
        {
          get: (_, method) =>
            method === 'then'
              ? undefined
              : (...args: unknown[]) => send({ client, thread, target: { kind, names }, method, args }),
        },
      );
  }

  return {
    async connect(config) {
      const client = randomUUID();
      await send({ client, thread: client, method: 'connect', args: [config] });
      return { open: (...target) => newThread(client)(...target), thread: () => newThread(client) };
    },
    log: () => log,
    async kill() {
      java.kill('SIGKILL');
      await closed;
    },
  };
}
