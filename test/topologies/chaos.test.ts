import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { check } from '../../chaos/checker.js';
import { runChaos } from '../../chaos/run.js';
import { test } from '../support/index.js';

async function brokenRules(start, replicaAck: number | 'auto') {
  const directory = start.own(mkdtempSync(join(tmpdir(), 'latchwork-chaos-')), (path) =>
    rmSync(path, { recursive: true }),
  );
  const faults = ['lagging-replica-promoted', 'delay'];
  const history = await runChaos({
    seed: 1,
    duration: 25_000,
    topology: 'sentinel',
    replicaAck,
    faults,
    directory,
  });
  expect(history.faults.some(({ failover }) => failover)).toBe(true);
  return check(history);
}

describe.concurrent('a chaos run that promotes a lagging replica', { timeout: 180_000 }, () => {
  test('fails with replicaAck: 0', async ({ start }) => {
    const rules = (await brokenRules(start, 0)).map(({ rule }) => rule);
    expect(rules).toContain('count');
  });

  test('passes on default settings', async ({ start }) => {
    expect(await brokenRules(start, 'auto')).toEqual([]);
  });
});
