// The settings of a run, and the command line that gives them.
import { randomInt } from 'node:crypto';
import { parseArgs } from 'node:util';
import ms, { type StringValue } from 'ms';
import { FAILOVERS, SERVER_FAULTS } from './faults/servers.js';
import { WORKER_FAULTS } from './faults/workers.js';
import { SHORTEST_REST } from './objects.js';

export interface ChaosOptions {
  /** Fixes every choice of fault and of work. Timing still varies from run to run. */
  seed: number;
  /** New faults start until this many milliseconds have passed, or this many failovers. */
  duration: number;
  failovers: number;
  topology: keyof typeof SERVER_FAULTS;
  /** For each primary. */
  replicas: number;
  replicaAck: number | 'auto';
  /** The kinds of fault to choose from, with `RUSH` if there is to be one. */
  faults: string[];
  /** The longest that a flow of a worker sleeps between two calls. */
  rest: number;
  /** The commit whose build the workers run. The working tree's by default. */
  commit?: string;
}

/** A few seconds before the faults, in which the workers take the same locks back to back. */
export const RUSH = 'rush';

export const USAGE = `Usage: npm run chaos -- [options]

  --topology NAME   ${Object.keys(SERVER_FAULTS).join(', ')} (sentinel)
  --replicas N      for each primary (2)
  --duration TIME   start faults for this long (60s)
  --failovers N     start faults until N failovers have happened, with no rush and no other fault of servers
  --fault KIND      only this kind of fault; may be repeated
  --rest MS         the longest sleep between a flow's calls; more saves CPU (700, or 2000 with --failovers)
  --replica-ack N   the clients' option (auto)
  --commit REV      run the workers on the build of this commit
  --seed N          repeat the choices of an earlier run`;

function wholeNumber(flag: string, text: string, least: number): number {
  if (!/^\d+$/.test(text) || Number(text) < least)
    throw new Error(`--${flag} is a whole number from ${least}.`);
  return Number(text);
}

export function parseOptions(args: string[]): ChaosOptions {
  const { values } = parseArgs({
    args,
    options: {
      topology: { type: 'string', default: 'sentinel' },
      replicas: { type: 'string', default: '2' },
      duration: { type: 'string' },
      failovers: { type: 'string' },
      fault: { type: 'string', multiple: true },
      'replica-ack': { type: 'string', default: 'auto' },
      rest: { type: 'string' },
      commit: { type: 'string' },
      seed: { type: 'string', default: String(randomInt(1_000_000)) },
    },
  });
  const { 'replica-ack': replicaAck, commit } = values;
  const topology = values.topology as ChaosOptions['topology'];
  if (!Object.hasOwn(SERVER_FAULTS, topology))
    throw new Error(`There is no topology ${JSON.stringify(topology)}.`);

  const countsFailovers = values.failovers !== undefined;
  const usualDuration = countsFailovers ? Infinity : 60_000;
  const duration = values.duration === undefined ? usualDuration : ms(values.duration as StringValue);
  if (!(duration >= 1000)) throw new Error('--duration is at least 1s.');

  const kinds = [RUSH, ...Object.keys(WORKER_FAULTS), ...Object.keys(SERVER_FAULTS[topology])];
  const isUsual = (kind: string): boolean => !countsFailovers || kind in WORKER_FAULTS || kind in FAILOVERS;
  const faults = values.fault ?? kinds.filter(isUsual);
  if (faults.some((kind) => !kinds.includes(kind))) throw new Error(`The faults are: ${kinds.join(', ')}.`);
  if (countsFailovers && !faults.some((kind) => kind in FAILOVERS)) {
    throw new Error('--failovers needs Sentinel or Cluster, and a fault that replaces a primary.');
  }

  return {
    seed: wholeNumber('seed', values.seed, 0),
    duration,
    failovers: countsFailovers ? wholeNumber('failovers', values.failovers!, 1) : Infinity,
    topology,
    replicas: wholeNumber('replicas', values.replicas, 1),
    replicaAck: replicaAck === 'auto' ? replicaAck : wholeNumber('replica-ack', replicaAck, 0),
    faults,
    rest: wholeNumber('rest', values.rest ?? (countsFailovers ? '2000' : '700'), SHORTEST_REST),
    commit,
  };
}
