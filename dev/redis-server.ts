// Throwaway Redis servers on loopback, for the tests, the demo and the benchmarks.
import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pRetry from 'p-retry';
import { launchContainer } from './docker.js';
import { killWithParent } from './reaper.js';
import { DOCKER, findRedisBinary } from './redis-binary.js';

export interface RedisServerOptions {
  /** Further arguments. They override the defaults: loopback only, no persistence. */
  args?: string[];
  /** A free one by default. */
  port?: number;
  /** The text of a configuration file, which Sentinel needs. */
  config?: string;
}

export interface RedisServer {
  readonly port: number;
  readonly url: string;
  readonly pid: number;
  readonly dir: string;
  /** Ends the server and removes its directory. Harmless when repeated. */
  stop(): Promise<void>;
  /** A crash: `restart` can follow. */
  kill(): Promise<void>;
  pause(): Promise<void>;
  resume(): Promise<void>;
  /** Kills the server if it runs, then starts it with the same port, directory and arguments. */
  restart(): Promise<void>;
}

export interface Launch {
  args: string[];
  port: number;
  dir: string;
  ready: RegExp;
}

export interface ServerProcess {
  pid: number;
  signal(signal: NodeJS.Signals): Promise<void>;
  kill(): Promise<void>;
}

const HOST = '127.0.0.1';
// The log, not a probe: whatever answers on the port might be the server that won a race for it.
const READY = /ready to accept connections|Sentinel ID is/i;
const START_TIMEOUT = 30_000;
export const CLUSTER_BUS_OFFSET = 10_000;

function canListen(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const probe = createServer().once('error', () => resolve(false));
    probe.listen(port, HOST, () => probe.close(() => resolve(true)));
  });
}

/** Holds the UDP port of the same number, so that no other run puts a server where ours has just crashed. */
function claim(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = createSocket('udp4').unref();
    socket.once('error', () => socket.close(() => resolve(false))).bind(port, HOST, () => resolve(true));
  });
}

/**
 * A port that is free, as is its Cluster bus port. Both lie below the ephemeral range, so no outgoing
 * connection takes them while a server restarts.
 */
export async function freePort(): Promise<number> {
  for (let tries = 0; tries < 1000; tries++) {
    const port = randomInt(10_000, 20_000);
    if ((await claim(port)) && (await canListen(port)) && (await canListen(port + CLUSTER_BUS_OFFSET)))
      return port;
  }
  throw new Error(`Cannot listen on ${HOST}.`);
}

async function launchProcess(binary: string, { args, dir, ready }: Launch): Promise<ServerProcess> {
  const child = spawn(binary, args, { stdio: ['ignore', 'pipe', 'pipe'] });
  killWithParent(child, dir);
  const closed = new Promise((resolve) => child.once('close', resolve));
  const timer = setTimeout(() => child.kill('SIGKILL'), START_TIMEOUT);
  await new Promise<void>((resolve, reject) => {
    let log = '';
    const read = (chunk: Buffer): void => {
      log = (log + chunk.toString()).slice(-8192);
      if (ready.test(log)) resolve();
    };
    child.stdout.on('data', read);
    child.stderr.on('data', read);
    child.on('error', reject);
    void closed.then(() => reject(new Error(`${binary} did not start:\n${log}`)));
  }).finally(() => clearTimeout(timer));
  return {
    pid: child.pid!,
    signal: async (signal) => void child.kill(signal),
    async kill() {
      child.kill('SIGKILL');
      await closed;
    },
  };
}

const lostPortRace = ({ error }: { error: Error }): boolean => /already in use/i.test(error.message);

async function startOnPort(port: number, { args = [], config }: RedisServerOptions): Promise<RedisServer> {
  const binary = await findRedisBinary();
  const dir = await mkdtemp(join(tmpdir(), 'latchwork-redis-'));
  const removeDir = (): Promise<void> => rm(dir, { recursive: true, force: true, maxRetries: 3 });
  const configFile = join(dir, 'redis.conf');
  // The defaults go first in the file, so that both `config` and `args` override them.
  await writeFile(configFile, `port ${port}\nbind ${HOST}\ndir "${dir}"\nsave ""\n${config ?? ''}\n`);
  const plan: Launch = { args: [configFile, ...args], port, dir, ready: READY };
  const launch = (): Promise<ServerProcess> =>
    binary === DOCKER ? launchContainer(plan) : launchProcess(binary, plan);

  let running = await launch().catch(async (error: unknown) => {
    await removeDir();
    throw error;
  });
  return {
    port,
    dir,
    url: `redis://${HOST}:${port}`,
    get pid() {
      return running.pid;
    },
    stop: () => running.kill().then(removeDir),
    kill: () => running.kill(),
    pause: () => running.signal('SIGSTOP'),
    resume: () => running.signal('SIGCONT'),
    async restart() {
      await running.kill();
      running = await pRetry(launch, { retries: 5, minTimeout: 50, shouldRetry: lostPortRace });
    },
  };
}

/** Starts a server and resolves once it accepts connections. It never outlives this process. */
export function startRedis(options: RedisServerOptions = {}): Promise<RedisServer> {
  return pRetry(async () => startOnPort(options.port ?? (await freePort()), options), {
    retries: 5,
    minTimeout: 20,
    shouldRetry: lostPortRace,
  });
}
