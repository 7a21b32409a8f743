// The command line.
import { parseArgs } from 'node:util';
import { SUITES } from '../suites.js';
import { LIBRARIES, LIBRARY_IDS, type LibraryId } from './libraries.js';
import type { Load, Suite } from './load.js';

export interface Options {
  suites: Suite[];
  libraries: LibraryId[];
  rounds: number;
  seconds: number;
  node: string;
  profile: boolean;
  write: boolean;
}

const USAGE = `Usage: npm run bench -- [options]

  --suite a,b   only these suites
  --only a,b    only these loads, with their baselines; * is a wildcard
  --libs a,b    only these of ${LIBRARY_IDS.join(', ')}
                'latchwork*' compares with release 0.1.0, which is otherwise left out
  --rounds n    rounds of each load (3)
  --seconds s   length of a round (0.3); some loads take a multiple
  --node PATH   the Node that runs the workers
  --profile     CPU profiles of Latchwork's workers, and their busiest functions
  --write       put the results in docs/performance.md and redraw its chart

${SUITES.map(({ id, loads }) => `${id}: ${loads.map((load) => load.id).join(' ')}`).join('\n')}`;

function refuse(reason: string): never {
  console.error(`${reason}\n\n${USAGE}`);
  process.exit(2);
}

/** Those of `known` that a comma-separated list of patterns names. */
function select<Id extends string>(known: Id[], list = '*'): Id[] {
  const chosen = list.split(',').flatMap((pattern) => {
    const matcher = new RegExp(`^${pattern.replaceAll('*', '.*')}$`);
    const matches = known.filter((id) => matcher.test(id));
    return matches.length ? matches : refuse(`Nothing is called "${pattern}".`);
  });
  return known.filter((id) => chosen.includes(id));
}

function withBaselines(loads: Load[], ids: string[]): Load[] {
  const baselines = loads
    .flatMap(({ id, targets }) => (ids.includes(id) ? targets : []))
    .flatMap(({ versus }) => (versus && 'load' in versus ? versus.load : []));
  return loads.filter(({ id }) => ids.includes(id) || baselines.includes(id));
}

export function readOptions(): Options {
  const text = { type: 'string' } as const;
  const flag = { type: 'boolean', default: false } as const;
  const { values } = parseArgs({
    options: {
      suite: text,
      only: text,
      libs: text,
      rounds: text,
      seconds: text,
      node: text,
      profile: flag,
      write: flag,
      help: flag,
    },
  });
  if (values.help) {
    console.log(USAGE);
    process.exit();
  }
  const [rounds, seconds] = [Number(values.rounds ?? 3), Number(values.seconds ?? 0.3)];
  if (!(Number.isInteger(rounds) && rounds > 0 && seconds > 0))
    refuse('--rounds and --seconds must be positive.');
  if (values.write && (values.only || values.libs || values.profile))
    refuse('--write takes only whole suites, without a profiler.');

  const suiteIds = select(
    SUITES.map(({ id }) => id),
    values.suite,
  );
  const suites = SUITES.filter(({ id }) => suiteIds.includes(id));
  const loadIds = select(
    suites.flatMap(({ loads }) => loads.map(({ id }) => id)),
    values.only,
  );
  return {
    suites: suites
      .map(({ id, loads }) => ({ id, loads: withBaselines(loads, loadIds) }))
      .filter(({ loads }) => loads.length),
    libraries: values.libs
      ? select(LIBRARY_IDS, values.libs)
      : LIBRARY_IDS.filter((id) => !LIBRARIES[id].commit),
    rounds,
    seconds,
    node: values.node ?? process.execPath,
    profile: values.profile,
    write: values.write,
  };
}
