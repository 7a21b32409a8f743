// The command behind `npm run chaos`.
import { mkdir, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { CACHE } from '../dev/builds.js';
import { check } from './checker.js';
import { type ChaosOptions, USAGE, parseOptions } from './options.js';
import { runChaos } from './run.js';
import { summarize } from './summary.js';

let options: ChaosOptions;
try {
  options = parseOptions(process.argv.slice(2));
} catch (error) {
  console.error(`${(error as Error).message}\n\n${USAGE}`);
  process.exit(2);
}

const { topology, seed, duration, failovers } = options;
const length = Number.isFinite(failovers) ? `${failovers} failovers` : `${duration / 1000} s`;
console.log(`Chaos on ${topology} for ${length}, seed ${seed}`);
const history = await runChaos(options);
const violations = check(history);
console.log(summarize(history, violations));

if (violations.length === 0) {
  console.log('PASSED');
} else {
  const directory = join(CACHE, 'chaos-failures');
  const file = join(directory, `${topology}-${seed}-${Date.now()}.json`);
  await mkdir(directory, { recursive: true });
  await writeFile(file, JSON.stringify({ options, violations, ...history }));
  console.log(`FAILED. The history is in ${relative('.', file)}`);
  process.exitCode = 1;
}
