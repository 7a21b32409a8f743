// Unpacks the system's own Redis package into the git-ignored cache. Installs nothing and needs no root.
import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

export type PackageManager = 'apt-get' | 'brew';

const CACHE = fileURLToPath(new URL('../.cache', import.meta.url));
const HOME = join(CACHE, `redis-${process.platform}-${process.arch}`);
export const CACHED_SERVER = join(HOME, 'redis-server');

async function run(command: string, args: string[], cwd: string): Promise<string> {
  const env = { ...process.env, LC_ALL: 'C' };
  return (await promisify(execFile)(command, args, { cwd, env, timeout: 180_000 })).stdout;
}

async function unpackWithApt(scratch: string, root: string): Promise<void> {
  await mkdir(join(scratch, 'lists/partial'), { recursive: true });
  await writeFile(
    join(scratch, 'apt.conf'),
    // Private state, and none of the system's update hooks, which write outside it.
    `Dir::State::lists "${scratch}/lists"; Dir::Cache "${scratch}"; Debug::NoLocking "true";
     #clear APT::Update::Post-Invoke;
     #clear APT::Update::Post-Invoke-Success;\n`,
  );
  const apt = (...args: string[]): Promise<string> => run('apt-get', ['-c', 'apt.conf', ...args], scratch);
  // One unreachable third-party source fails the update, though the distribution's own lists have arrived.
  await apt('update').catch(() => {});
  const plan = await apt('install', '--simulate', '--no-install-recommends', 'redis-server');
  const missing = plan.match(/(?<=^Inst )\S+/gm) ?? [];
  await apt('download', ...new Set(['redis-server', 'redis-tools', ...missing]));
  for (const file of await readdir(scratch)) {
    if (file.endsWith('.deb')) await run('dpkg-deb', ['--extract', file, root], scratch);
  }
}

async function unpackWithBrew(scratch: string, root: string): Promise<void> {
  for (const formula of ['redis', 'openssl@3']) {
    await run('brew', ['fetch', '--force-bottle', formula], scratch);
    const bottle = await run('brew', ['--cache', '--force-bottle', formula], scratch);
    await run('tar', ['-xf', bottle.trim(), '-C', root], scratch);
  }
}

/** A script that runs the unpacked server with the libraries beside it. `exec` keeps the pid. */
async function writeLauncher(root: string): Promise<string> {
  const files = await readdir(root, { recursive: true });
  const server = files.find((file) => file.endsWith('bin/redis-server'));
  if (!server) throw new Error('The package holds no redis-server.');
  const libraries = files.filter((file) => /\.(so(\.\d+)*|dylib)$/.test(file));
  const searchPath = [...new Set(libraries.map((file) => `$root/${dirname(file)}`))].join(':') || '$root';
  const variable = process.platform === 'darwin' ? 'DYLD_LIBRARY_PATH' : 'LD_LIBRARY_PATH';
  const launcher = join(root, 'redis-server');
  const script = `#!/bin/sh\nroot="\${0%/*}"\nexport ${variable}="${searchPath}"\nexec "$root/${server}" "$@"\n`;
  await writeFile(launcher, script, { mode: 0o755 });
  return launcher;
}

/** Gives the path of a working `redis-server`. Several processes may call this at once. */
export async function unpackSystemPackage(manager: PackageManager): Promise<string> {
  await mkdir(CACHE, { recursive: true });
  const scratch = await mkdtemp(join(CACHE, 'unpacking-'));
  try {
    const root = join(scratch, 'root');
    await mkdir(root);
    await (manager === 'brew' ? unpackWithBrew : unpackWithApt)(scratch, root);
    await run(await writeLauncher(root), ['--version'], scratch);
    // The rename is atomic: the first process to finish wins, and nobody sees half a copy.
    await rename(root, HOME).catch((error: unknown) => {
      if (!existsSync(CACHED_SERVER)) throw error;
    });
    return CACHED_SERVER;
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
