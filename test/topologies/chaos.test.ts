import { describe, expect, test } from 'vitest';
import { check } from '../../chaos/checker.js';
import { parseOptions } from '../../chaos/options.js';
import { runChaos } from '../../chaos/run.js';
import { RELEASE_0_1_0 } from '../../dev/builds.js';

async function violationsOf(flags: string) {
  const history = await runChaos(parseOptions(`--seed 1 ${flags}`.split(' ')));
  expect(history.faults.some(({ failover }) => failover)).toBe(true);
  return check(history);
}

const brokenRules = async (flags: string) => (await violationsOf(flags)).map(({ rule }) => rule);

describe.concurrent('a chaos run that promotes a lagging replica', { timeout: 180_000 }, () => {
  const FLAGS = '--duration 25s --fault lagging-replica-promoted --fault delay';

  test('fails with replicaAck: 0', async () => {
    expect(await brokenRules(`${FLAGS} --replica-ack 0`)).toContain('count');
  });

  test('passes on default settings', async () => {
    expect(await violationsOf(`${FLAGS} --fault partition`)).toEqual([]);
  });
});

test(
  'a chaos run catches the two holders and the starved MultiLock of release 0.1.0',
  { timeout: 180_000 },
  async () => {
    const flags = `--commit ${RELEASE_0_1_0} --failovers 2 --rest 700 --fault rush --fault partition`;
    expect(await brokenRules(flags)).toEqual(expect.arrayContaining(['overlap', 'starvation']));
  },
);
