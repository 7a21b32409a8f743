import { hostname } from 'node:os';
import { describe, expect } from 'vitest';
import { deferred, inNewFlow, until } from '../support/index.js';
import { CLI, test } from './support.js';

const ME = `host ${hostname()}, pid ${process.pid}`;
const inBackground = (call) => void inNewFlow(call).catch(() => {});

describe.concurrent('an incident', () => {
  test('inspect and list show the code, the waiters and the ring', async ({ latchwork, connect, name }) => {
    const [a, b] = [`${name}:a`, `${name}:b`];
    const bothHeld = [deferred(), deferred()];
    [
      [a, b],
      [b, a],
    ].forEach(([first, second], index) => {
      const client = connect().on('warning', () => {});
      inBackground(async () => {
        await client.getLock(first).lock({ label: `hold${index}\u001b[2J` });
        bothHeld[index].resolve();
        await bothHeld[1 - index].promise;
        await client.getLock(second).lock({ label: `wait${index}\n` });
      });
    });
    const observer = connect();
    await until(async () => (await observer.inspect(a))?.ring && (await observer.inspect(a)).waiters.length);
    const [inspection, list] = await Promise.all([latchwork('inspect', a), latchwork('list', `${name}*`)]);
    expect(
      inspection.stdout
        .replace(/\d+\.\ds/g, 'T')
        .split('\n')
        .slice(3),
    ).toEqual([
      `Holder     ${ME}, hold count 1, held for T, label hold0\\u001b[2J`,
      `           waits for ${b}`,
      `Ring       ${a} -> ${b} -> ${a}`,
      `Waiter     ${ME}, waiting for T, label wait1\\u000a`,
      '',
    ]);
    expect(list.stdout).toMatch(/hold0\\u001b\[2J +[\d.]+s +[\d.]+s +1 +[\d.]+s +RING /);
  });

  test('list --watch puts the longest wait first, and ends with its reader', async ({
    launch,
    client,
    connect,
    name,
  }) => {
    for (const each of 'abc') await client.getLock(`${name}:${each}`).lock();
    const other = connect();
    inBackground(() => other.getLock(`${name}:c`).lock());
    const cli = launch(['list', `${name}*`, '--watch']);
    await until(async () => (await client.inspect(`${name}:c`)).waiters.length);
    inBackground(() => other.getLock(`${name}:b`).lock());
    await cli.printed(/:c .*\n.*:b .* 1 +[\d.]+s\n.*:a /);
    expect(cli.seen.stdout).not.toContain('\u001b');
    cli.child.stdout.destroy();
    expect((await cli.done).code).toBe(0);
  });

  test('clear asks, and lets a job run again', async ({ latchwork, launch, client, name }) => {
    const run = () => client.runOnce(name, { within: '1h' }, () => {});
    await run();
    const [unlock, refused] = await Promise.all([latchwork('unlock', name, '-y'), latchwork('clear', name)]);
    expect(unlock).toMatchObject({ code: 1, stderr: expect.stringContaining('latchwork clear') });
    expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining(`ago, ${ME}, succeeded`) });
    const cli = launch(['clear', name]);
    cli.child.stdin.end('y\n');
    expect(await cli.done).toMatchObject({ code: 0, stdout: 'Cleared.\n' });
    expect((await latchwork('clear', name, '-y')).code).toBe(1);
    expect((await run()).ran).toBe(true);
  });

  test.for([[[]], [['--once-within', '1m']]])(
    "run %j labels its hold without the command's arguments",
    async ([flags], { launch, client, name }) => {
      const cli = launch(['run', name, ...flags, '--', '/bin/sh', '-c', 'read line', 'secret']);
      expect(await until(async () => (await client.inspect(name))?.holders[0]?.label)).toBe(
        'latchwork run sh',
      );
      cli.child.stdin.end('\n');
      await cli.done;
    },
  );
});

describe.concurrent('a run inside a run', () => {
  const inner = (...args) => ['--', process.execPath, CLI, 'run', ...args];

  test('says that it would wait for itself, however deep and by whatever address', async ({
    latchwork,
    server,
    name,
  }) => {
    const url = `redis://localhost:${server.port}`;
    const result = await latchwork(
      'run',
      name,
      ...inner(`${name}:2`),
      ...inner(name, '--url', url),
      '--',
      'true',
    );
    expect(result).toMatchObject({ code: 78, stderr: expect.stringContaining('would wait for itself') });
  });

  test.for(['prefix', 'server'])(
    'waits for the holder of that name on another %s',
    async (other, { launch, start, server, name }) => {
      const { url } = other === 'server' ? await start.server() : server;
      const keyPrefix = other === 'prefix' ? 'other:' : '';
      const client = start.client({ redis: url, keyPrefix });
      const hold = await client.getLock(name).lock();
      const cli = launch([
        'run',
        name,
        ...inner(name, '--url', url, `--key-prefix=${keyPrefix}`),
        '--',
        'true',
      ]);
      await until(async () => (await client.inspect(name)).waiters.length, 20_000);
      await hold.unlock();
      expect(await cli.done).toMatchObject({ code: 0, stderr: '' });
    },
  );
});
