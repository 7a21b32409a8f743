// Runs the build under other runtimes and under test runners, which are installed from npm.
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startRedis } from '../../dev/redis-server.js';
import { startCluster, startReplicated, startSentinel } from '../../dev/topologies.js';
import { uniqueName } from '../support/index.js';

const ROOT = resolve(import.meta.dirname, '../..');
const SCRIPTS = join(import.meta.dirname, 'runtimes');

describe('an application', () => {
  const project = mkdtempSync(join(tmpdir(), 'latchwork-runtimes-'));
  const installed = (name) => join(project, 'node_modules/.bin', name);
  let server;

  async function run(program, ...args) {
    const env = { ...process.env, REDIS_URL: server.url, DENO_NO_UPDATE_CHECK: '1', DO_NOT_TRACK: '1' };
    const timeout = program === 'npm' ? 240_000 : 40_000;
    return (await promisify(execFile)(program, args, { cwd: project, env, timeout })).stdout;
  }

  beforeAll(async () => {
    server = await startRedis();
    cpSync(SCRIPTS, project, { recursive: true });
    cpSync(join(ROOT, 'dist'), join(project, 'built/dist'), { recursive: true });
    // Without its scripts, or npm would build it again.
    const manifest = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
    writeFileSync(join(project, 'built/package.json'), JSON.stringify({ ...manifest, scripts: {} }));
    writeFileSync(join(project, 'package.json'), '{}');
    const packages = ['./built', 'ioredis@6', 'bun@1', 'deno@2', 'jest@30', 'sinon@22'];
    await run('npm', 'install', '--install-links', '--prefer-offline', '--no-audit', ...packages);
    cpSync(join(project, 'built'), join(project, 'node_modules/latchwork-copy'), { recursive: true });
  });

  afterAll(async () => {
    await server?.stop();
    rmSync(project, { recursive: true, force: true });
  });

  test.concurrent('is tested by Jest, with fake timers or a mocked ioredis', async () => {
    const report = JSON.parse(await run(installed('jest'), '--json'));
    expect(report).toMatchObject({ success: true, numPassedTests: 3 });
  });

  test.concurrent.for([
    ['sinon', 'before'],
    ['sinon', 'after'],
    ['node:test', 'after'],
  ])('has the fake timers of %s, installed %s the import', async (args) => {
    expect(await run(process.execPath, 'fake-timers.cjs', ...args)).toBe('ok\n');
  });

  test.concurrent('loads two copies of the package', async () => {
    expect(await run(process.execPath, 'two-copies.mjs')).toBe('ok\n');
  });

  test.concurrent('runs on Bun', async () => {
    expect(await run(installed('bun'), '--no-install', 'other-runtime.mjs', 'bun')).toBe('ok\n');
  });

  test.concurrent('runs on Deno', async () => {
    expect(await run(installed('deno'), 'run', '--allow-all', 'other-runtime.mjs', 'deno')).toBe('ok\n');
  });
});

describe('a client that is not closed keeps the process alive only while it has work', () => {
  const LASTING = ['renewed hold', 'waiter', 'campaign', 'watch'];
  const UNTIL_ANSWERED = ['call', 'release'];
  const STATES = ['idle', 'fixed lease', ...LASTING, ...UNTIL_ANSWERED];

  /** The states in which a process stays alive after `disturb`. */
  async function survivors(address, disturb) {
    const runs = STATES.map((state) => {
      const args = [join(SCRIPTS, 'unclosed.mjs'), state, uniqueName(), JSON.stringify(address)];
      return promisify(execFile)(process.execPath, args, { timeout: 60_000 });
    });
    await Promise.all(runs.map((run) => Promise.race([run, once(run.child.stdout, 'data')])));
    await disturb?.();
    for (const { child } of runs) child.stdin.end();
    const results = await Promise.all(runs);
    return STATES.filter((_, at) => results[at].stdout.includes('alive'));
  }

  test.concurrent.for([
    ['one server', startReplicated],
    ['Sentinel', startSentinel],
    ['Cluster', startCluster],
  ])('on %s, up and down', async ([, start], { onTestFinished }) => {
    const topology = await start({ replicas: start === startSentinel ? 1 : 0 });
    onTestFinished(() => topology.stop());
    const killAll = () => Promise.all(topology.network.servers.map(({ server }) => server.kill()));
    expect(await survivors(topology.address)).toEqual(LASTING);
    expect(await survivors(topology.address, killAll)).toEqual([...LASTING, ...UNTIL_ANSWERED]);
  });
});
