// Builds the workers and says how to start them.
import { spawnSync } from 'node:child_process';
import { delimiter, join } from 'node:path';
import { WORKING_TREE, buildCommit, compileAgainst } from '../../dev/builds.js';
import { LIBRARIES, type LibraryId } from './libraries.js';

export type Command = [string, ...string[]];

export const BENCH = join(import.meta.dirname, '..');
export const CACHE = join(BENCH, '.cache');
export const PROFILES = join(CACHE, 'profiles');
export const NODE_24 = join(BENCH, 'node_modules/node24/bin/node');
const WORKERS = join(CACHE, 'workers');
const JAVA = join(BENCH, 'java');

/** Workers run as plain JavaScript, so that no loader is in the measurement and any Node can run them. */
export async function buildNodeWorkers(libraries: LibraryId[]): Promise<void> {
  for (const library of libraries) {
    const { program, commit } = LIBRARIES[library];
    if (!program) continue;
    const source = join(BENCH, `libraries/${program[0]}.ts`);
    await compileAgainst(commit ? await buildCommit(commit) : WORKING_TREE, [source], join(WORKERS, library));
  }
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
    join(WORKERS, library, `${file}.js`),
    ...args,
  ];
}
