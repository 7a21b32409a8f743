// The command behind `npm run chaos`.
import { randomInt } from 'node:crypto';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import ms, { type StringValue } from 'ms';
import { check } from './checker.js';
import { SERVER_FAULTS, WORKER_FAULTS } from './faults.js';
import { type ChaosOptions, TOPOLOGIES, runChaos } from './run.js';
import { summarize } from './summary.js';

const USAGE = `Usage: npm run chaos -- [--seed N] [--duration 60s] [--topology ${Object.keys(TOPOLOGIES).join('|')}]
                        [--replica-ack auto|N] [--fault KIND]...`;

function parseOptions(): Omit<ChaosOptions, 'directory'> {
  const { values } = parseArgs({
    options: {
      seed: { type: 'string', default: String(randomInt(1_000_000)) },
      duration: { type: 'string', default: '60s' },
      topology: { type: 'string', default: 'sentinel' },
      'replica-ack': { type: 'string', default: 'auto' },
      fault: { type: 'string', multiple: true },
    },
  });
  const { seed, fault: faults, 'replica-ack': replicaAck } = values;
  const duration = ms(values.duration as StringValue);
  const topology = values.topology as ChaosOptions['topology'];
  if (!/^\d+$/.test(seed)) throw new Error('The seed is a whole number.');
  if (!(duration >= 1000)) throw new Error('The duration is at least 1s.');
  if (!Object.hasOwn(TOPOLOGIES, topology)) throw new Error(`There is no topology "${topology}".`);
  if (!/^(auto|\d+)$/.test(replicaAck)) throw new Error('--replica-ack is auto or a whole number.');
  const kinds = Object.keys({ ...WORKER_FAULTS, ...SERVER_FAULTS[topology] });
  if (faults?.some((kind) => !kinds.includes(kind))) throw new Error(`The faults are: ${kinds.join(', ')}.`);
  return {
    seed: Number(seed),
    duration,
    topology,
    faults,
    replicaAck: replicaAck === 'auto' ? replicaAck : Number(replicaAck),
  };
}

let options: ReturnType<typeof parseOptions>;
try {
  options = parseOptions();
} catch (error) {
  console.error(`${(error as Error).message}\n${USAGE}`);
  process.exit(2);
}

console.log(`Chaos on ${options.topology} for ${options.duration / 1000} s, seed ${options.seed}`);
const directory = await mkdtemp(join(tmpdir(), 'latchwork-chaos-'));
const history = await runChaos({ ...options, directory });
const violations = check(history);
console.log(summarize(history, violations));

if (violations.length === 0) {
  await rm(directory, { recursive: true });
  console.log('PASSED');
} else {
  const file = join(directory, 'history.json');
  await writeFile(file, JSON.stringify(history));
  console.log(`FAILED. The history is in ${file}`);
  process.exitCode = 1;
}
