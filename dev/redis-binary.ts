// Decides where Redis servers come from.
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { hasDockerEngine } from './docker.js';
import { CACHED_SERVER, unpackSystemPackage } from './system-package.js';

/** Stands for "in a container" wherever a path is expected, in `REDIS_SERVER` too. */
export const DOCKER = 'docker';

const ADVICE =
  'No Redis server was found. Install one (`apt-get install redis-server` or `brew install redis`), ' +
  'start Docker, or set REDIS_SERVER to the path of a redis-server or valkey-server.';

function onPath(program: string): string | undefined {
  const directories = process.env.PATH?.split(delimiter) ?? [];
  return directories.map((directory) => join(directory, program)).find(existsSync);
}

async function search(): Promise<string> {
  const installed = process.env.REDIS_SERVER || onPath('redis-server');
  if (installed) return installed;
  if (await hasDockerEngine()) return DOCKER;
  if (existsSync(CACHED_SERVER)) return CACHED_SERVER;

  const manager = (['apt-get', 'brew'] as const).find(onPath);
  if (!manager) throw new Error(ADVICE);
  console.error(`No redis-server is installed: unpacking one into .cache/ with ${manager}.`);
  return unpackSystemPackage(manager).catch((cause: unknown) => {
    throw new Error(ADVICE, { cause });
  });
}

let found: Promise<string> | undefined;

/** `REDIS_SERVER`, else `redis-server` on PATH, else `DOCKER`, else the system's package, unpacked. */
export function findRedisBinary(): Promise<string> {
  return (found ??= search());
}
