// Builds the workers and says how to start them.
import { spawnSync } from 'node:child_process';
import { delimiter, join } from 'node:path';
import { build } from 'esbuild';
import { LIBRARIES, type LibraryId } from './libraries.js';

export type Command = [string, ...string[]];

export const BENCH = join(import.meta.dirname, '..');
export const CACHE = join(BENCH, '.cache');
export const PROFILES = join(CACHE, 'profiles');
export const NODE_24 = join(BENCH, 'node_modules/node24/bin/node');
const WORKERS = join(CACHE, 'workers');
const JAVA = join(BENCH, 'java');

/** Workers run as plain JavaScript, so that no loader is in the measurement and any Node can run them. */
export async function buildNodeWorkers(): Promise<void> {
  const library = join(BENCH, '../dist/index.js');
  await build({
    entryPoints: [join(BENCH, 'libraries/*.ts')],
    outdir: WORKERS,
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

/** False if Maven is not installed. */
export function buildJavaWorker(): boolean {
  const { error, status, stdout } = spawnSync('mvn', ['--quiet', '--batch-mode'], {
    cwd: JAVA,
    encoding: 'utf8',
  });
  if (status)
    throw new Error(`Maven could not build bench/java. Use --libs to leave Redisson out.\n${stdout}`);
  return !error;
}

export function commandFor(library: LibraryId, node: string, profile: boolean): Command {
  const { program } = LIBRARIES[library];
  if (!program) {
    const classPath = ['target/classes', 'target/dependency/*']
      .map((path) => join(JAVA, path))
      .join(delimiter);
    const flags = ['-Xms1g', '-XX:+UseParallelGC', '-Dorg.slf4j.simpleLogger.defaultLogLevel=off'];
    return ['java', ...flags, '-cp', classPath, 'bench.Worker'];
  }
  const [file, ...args] = program;
  const profiling = profile && library === 'latchwork' ? ['--cpu-prof', `--cpu-prof-dir=${PROFILES}`] : [];
  return [
    node,
    '--expose-gc',
    '--disable-warning=ExperimentalWarning',
    ...profiling,
    join(WORKERS, `${file}.js`),
    ...args,
  ];
}
