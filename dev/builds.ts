// Builds of the library, the working tree's or a past commit's, and programs that run on a chosen one.
import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { build } from 'esbuild';

const ROOT = join(import.meta.dirname, '..');
const BUNDLE = 'dist/index.js';

/** Ignored by git. A program in it finds the project's packages. */
export const CACHE = join(ROOT, '.cache');
/** Present after `scripts/bundle.js` has run. */
export const WORKING_TREE = join(ROOT, BUNDLE);
export const RELEASE_0_1_0 = '5b9c6ad';

const run = async (cwd: string, program: string, ...args: string[]): Promise<string> =>
  (await promisify(execFile)(program, args, { cwd })).stdout.trim();

/** Builds a commit from the git history, once, with its own build script. Gives the path of its bundle. */
export async function buildCommit(commit: string): Promise<string> {
  const id = await run(ROOT, 'git', 'rev-parse', '--verify', '--end-of-options', `${commit}^{commit}`).catch(
    (cause: unknown) => {
      const advice = 'A shallow clone needs `git fetch --unshallow`.';
      throw new Error(`The git history has no commit ${JSON.stringify(commit)}. ${advice}`, { cause });
    },
  );
  const home = join(CACHE, `commit-${id}`);
  if (existsSync(home)) return join(home, BUNDLE);

  await mkdir(CACHE, { recursive: true });
  const draft = await mkdtemp(`${home}-`);
  try {
    await run(
      ROOT,
      'git',
      'archive',
      '--output',
      join(draft, 'source.tar'),
      id,
      'src',
      'scripts',
      'package.json',
    );
    await run(draft, 'tar', '-xf', 'source.tar');
    await symlink('../../node_modules', join(draft, 'node_modules'));
    await run(draft, process.execPath, 'scripts/bundle.js');
    await rename(draft, home);
  } catch (error) {
    // Another process may have finished the same build first.
    if (!existsSync(home)) throw error;
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
  return join(home, BUNDLE);
}

/** Compiles programs to plain JavaScript files in `outdir`, in which `latchwork` is the bundle at `library`. */
export async function compileAgainst(library: string, entryPoints: string[], outdir: string): Promise<void> {
  await build({
    entryPoints,
    outdir,
    bundle: true,
    platform: 'node',
    target: 'node20',
    format: 'esm',
    packages: 'external',
    alias: { latchwork: library },
    external: [library],
    tsconfigRaw: {},
  });
}
