// The hardware and versions that a run's figures belong to.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { availableParallelism, cpus, machine, totalmem, type } from 'node:os';
import { join } from 'node:path';
import type { Redis } from 'ioredis';
import type { Options } from './options.js';
import { BENCH } from './programs.js';

const PEER_PACKAGES = ['redis-semaphore', 'redlock', '@verrou/core', 'node-redisson'];

const read = (path: string): string => readFileSync(join(BENCH, path), 'utf8');
const versionOf = (program: string): string =>
  /\d+(\.\d+)*/.exec(execFileSync(program, ['--version'], { encoding: 'utf8' }))![0];
const installed = (name: string, modules = 'node_modules'): string =>
  `${name} ${(JSON.parse(read(`${modules}/${name}/package.json`)) as { version: string }).version}`;

export async function describeEnvironment(
  { libraries, rounds, seconds }: Options,
  node: string,
  redis: Redis,
): Promise<string> {
  const versions = [
    `Redis ${/redis_version:(\S+)/.exec(await redis.info('server'))![1]}`,
    `Node ${versionOf(node)}`,
    installed('ioredis', '../node_modules'),
    ...PEER_PACKAGES.map((name) => installed(name)),
  ];
  if (libraries.includes('redisson')) {
    versions.push(
      `Redisson ${/<redisson.version>(.*?)</.exec(read('java/pom.xml'))![1]} on Java ${versionOf('java')}`,
    );
  }
  const hardware = `${availableParallelism()} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GB, ${type()} ${machine()}`;
  return `${hardware}. ${versions.join(', ')}. \`--rounds ${rounds} --seconds ${seconds}\`, ${new Date().toISOString().slice(0, 10)}.`;
}
