import { readFileSync, rmSync } from 'node:fs';
import { hostname, tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { freePort } from '../../dev/redis-server.js';
import { test } from './support.js';
import { inNewFlow, until } from '../support/index.js';

const ME = `host ${hostname()}, pid ${process.pid}`;
const JAVA_HOLDER = '8743c9c0-0795-4907-87fd-6c719a6b4586:42';
const plant = (redis, key, field) => redis.multi().hset(key, field, 1).pexpire(key, 60_000).exec();

describe.concurrent('usage', () => {
  test('--help and --version', async ({ latchwork }) => {
    expect(await latchwork('run', '--help')).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^Usage/),
    });
    const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
    expect((await latchwork('--version')).stdout).toBe(`${version}\n`);
  });

  test.for([
    ['', 'Give a command'],
    ['constructor', 'Give a command'],
    ['inspect', 'one NAME'],
    ['list a b', 'one PATTERN'],
    ['list --yes', '--yes is not an option of list'],
    ['list --colour', "Unknown option '--colour'"],
    ['list --url', 'argument missing'],
    ['list --url=', 'URL is not valid'],
    ['list --cluster --sentinel m', 'not both'],
    ['list --tls-servername cache.test', 'needs a rediss://'],
    ['list --url valkeys://127.0.0.1:1 --tls-servername=', 'takes a host name'],
    ['run a echo', 'run NAME -- COMMAND'],
    ['run -- echo hello', 'run NAME -- COMMAND'],
    ['run a --wait 30 -- echo', 'with a unit'],
    ['run a --lease 1ms -- echo', '--lease'],
  ])('"%s" is refused', async ([line, message], { latchwork }) => {
    const result = await latchwork(...line.split(' ').filter(Boolean));
    expect(result).toMatchObject({ code: 64, stdout: '', stderr: expect.stringContaining(message) });
  });
});

describe.concurrent('list and inspect', () => {
  test('list shows objects of each kind, and nothing else', async ({ latchwork, client, redis, name }) => {
    await client.getLock(`${name}:a`).lock();
    await client.getFencedLock(`${name}:b`).lock();
    await client.getReadWriteLock(`${name}:c`).readLock().lock();
    await client.getSemaphore(`${name}:semaphore`).trySetPermits(3);
    await redis.hset(`${name}:profile`, 'visits', 1);
    await client.getLock(`other-${name}`).lock();

    const locks = JSON.parse((await latchwork('list', `${name}:*`, '--json')).stdout);
    expect(locks.map((lock) => [lock.name, lock.kind])).toEqual([
      [`${name}:a`, 'lock'],
      [`${name}:b`, 'fenced'],
      [`${name}:c`, 'read'],
      [`${name}:semaphore`, 'semaphore'],
    ]);
    const { stdout } = await latchwork('list');
    expect(stdout).toMatch(/^NAME +KIND +HOST +PID +LABEL +HELD +TIME LEFT +WAITERS +LONGEST WAIT +STATE\n/);
    expect(stdout).toMatch(/:semaphore +semaphore .* 3 of 3 free\n/);
    expect(stdout).toMatch(
      new RegExp(`^${name}:a +lock +${hostname()} +${process.pid} +- +\\S+ +[\\d.]+s +0 +-$`, 'm'),
    );
    expect(await latchwork('list', `${name}:none*`, '--json')).toMatchObject({ code: 0, stdout: '[]\n' });
    expect((await latchwork('list', `${name}:none*`)).stdout).toBe('Nothing was found.\n');
  });

  test('inspect shows the holder, its count and the fair queue', async ({ latchwork, client, name }) => {
    await client.getFairLock(name).lock();
    await client.getFairLock(name).lock();
    inNewFlow(() => client.getFairLock(name).lock()).catch(() => {});
    await until(async () => (await client.inspect(name)).queue.length);
    const { code, stdout } = await latchwork('inspect', name);
    expect(code).toBe(0);
    expect(stdout).toMatch(/Kind +fair\nTime left +[\d.]+s\n/);
    expect(stdout).toContain(`Holder     ${ME}, hold count 2`);
    expect(stdout).toContain(`Queue 1    ${ME}\n`);
  });

  test('a Java holder shows by its id', async ({ latchwork, redis, name }) => {
    await plant(redis, name, JAVA_HOLDER);
    expect((await latchwork('inspect', name)).stdout).toContain(`id ${JAVA_HOLDER}, hold count 1`);
  });

  test('a free lock exits with 1', async ({ latchwork, name }) => {
    const { code, stdout, stderr } = await latchwork('inspect', name, '--json');
    expect([code, stdout, JSON.parse(stderr).error.code]).toEqual([1, '', 'NOT_LOCKED']);
  });

  test('names and holders cannot steer the terminal', async ({ latchwork, redis, name }) => {
    const odd = `${name}\u001b[2J\n\u009b\u202eé`;
    await plant(redis, odd, '\u001b]0;title\u0007:1:AAAAAAAAAAAA.0');
    const results = await Promise.all([
      latchwork('list', `${name}*`, '--json'),
      latchwork('list', `${name}*`),
      latchwork('unlock', odd),
      latchwork('inspect', `${odd}-free`),
    ]);
    expect(JSON.parse(results[0].stdout)[0].name).toBe(odd);
    for (const { stdout, stderr } of results) {
      expect(stdout + stderr).toContain(`${name}\\u001b[2J`);
      expect((stdout + stderr).replaceAll('\n', '')).toMatch(/^[ -~é]+$/);
    }
  });
});

describe.concurrent('unlock', () => {
  test('shows the holder, asks, and wakes a waiter', async ({ launch, client, connect, name }) => {
    await client.getLock(name).lock();
    const waiter = connect().getLock(name).lock();
    const cli = launch(['unlock', name]);
    await cli.printed(/\[y\/N\]/, 'stderr');
    expect(cli.seen.stderr).toContain(ME);
    expect(cli.seen.stderr).toContain('within 2 s');
    cli.child.stdin.write('y\n');
    expect(await cli.done).toMatchObject({ code: 0, stdout: 'Unlocked.\n' });
    await waiter;
  });

  test.for(['n\n', '\n', ''])('the answer %j leaves it locked', async (answer, { launch, client, name }) => {
    await client.getLock(name).lock();
    const cli = launch(['unlock', name]);
    cli.child.stdin.end(answer);
    expect((await cli.done).code).toBe(2);
    expect(await client.getLock(name).isLocked()).toBe(true);
  });

  test('spares a holder that came after the question', async ({ launch, client, connect, name }) => {
    const first = await client.getLock(name).lock();
    const cli = launch(['unlock', name]);
    await cli.printed(/\[y\/N\]/, 'stderr');
    await first.unlock();
    await connect().getLock(name).lock();
    cli.child.stdin.write('yes\n');
    expect(await cli.done).toMatchObject({ code: 2, stderr: expect.stringContaining('new holder') });
    expect(await client.getLock(name).isLocked()).toBe(true);
  });

  test('--yes does not ask', async ({ latchwork, client, redis, name }) => {
    await client.getReadWriteLock(name).writeLock().lock();
    const { stdout } = await latchwork('unlock', name, '--yes', '--json');
    expect(JSON.parse(stdout)).toMatchObject({ name, kind: 'write', unlocked: true });
    expect(await redis.exists(name)).toBe(0);
    expect((await latchwork('unlock', name, '-y')).code).toBe(1);
  });

  test('never deletes what is not a lock', async ({ latchwork, redis, name }) => {
    const keys = [`${name}:string`, `${name}:counters`, `${name}:session`];
    await redis.set(keys[0], 5);
    await redis.hset(keys[1], 'visits', 1);
    await redis.multi().hset(keys[2], 'user', 'ann').pexpire(keys[2], 60_000).exec();
    for (const key of keys) expect((await latchwork('unlock', key, '--yes')).code).toBe(65);
    expect(await redis.exists(keys)).toBe(3);
  });
});

describe.concurrent('addresses', () => {
  const holder = { code: 0, stdout: expect.stringContaining(ME) };

  test('--url, with a database, wins over REDIS_URL', async ({ latchwork, connect, server, name }) => {
    await connect({ redis: `${server.url}/3`, keyPrefix: 'app:' })
      .getLock(name)
      .lock();
    expect(await latchwork('list', name, '--key-prefix', 'app:', '--url', `${server.url}/3`)).toMatchObject({
      stdout: expect.stringContaining(`\n${name} `),
    });
    expect((await latchwork('inspect', name, '--key-prefix', 'app:')).code).toBe(1);
  });

  test('an empty REDIS_URL is refused, unless --url is given', async ({ launch, server }) => {
    // The bad --timeout ends it before it connects, should the refusal ever be lost.
    expect(await launch(['list', '--timeout', '1'], { REDIS_URL: '' }).done).toMatchObject({
      code: 64,
      stderr: expect.stringContaining('REDIS_URL is empty'),
    });
    const url = server.url.replace('redis:', 'valkey:');
    expect((await launch(['list', '--url', url], { REDIS_URL: '' }).done).code).toBe(0);
  });

  test('a Unix socket', async ({ latchwork, start, name }) => {
    const socket = join(tmpdir(), `${name}.sock`);
    const server = await start.server({ args: ['--unixsocket', socket] });
    start.own(socket, rmSync);
    await start.client({ redis: server.url }).getLock(name).lock();
    expect(await latchwork('inspect', name, '--url', socket)).toMatchObject(holder);
  });

  test('--sentinel', async ({ latchwork, start, name }) => {
    const primary = await start.server({ args: ['--requirepass', 'first'] });
    const config = `requirepass second\nsentinel monitor main 127.0.0.1 ${primary.port} 1\nsentinel auth-pass main first`;
    const { port } = await start.server({ config, args: ['--sentinel'] });
    await start
      .client({ redis: { port: primary.port, password: 'first' } })
      .getLock(name)
      .lock();
    const url = `redis://:first@127.0.0.1:${port}?sentinelPassword=second`;
    expect(await latchwork('inspect', name, '--sentinel', 'main', '--url', url)).toMatchObject(holder);
  });

  test('--cluster', async ({ latchwork, start, name }) => {
    const { url } = await start.server({ args: ['--cluster-enabled', 'yes'] });
    const node = start.raw(url);
    await node.cluster('ADDSLOTS', ...Array(16384).keys());
    await node.config('SET', 'cluster-announce-ip', '127.0.0.1');
    await until(async () => (await node.cluster('INFO')).includes('cluster_state:ok'));
    const cluster = ['--cluster', '--url', url];
    const inner = [process.execPath, 'dist/cli.js', 'list', '--json', ...cluster];
    const { code, stdout } = await latchwork('run', name, ...cluster, '--', ...inner);
    expect([code, JSON.parse(stdout)]).toMatchObject([0, [{ name }]]);
  });
});

describe.concurrent('credentials', () => {
  async function expectHidden(result, expectedCode) {
    const { code, stdout, stderr } = await result;
    expect(code, stderr).toBe(expectedCode);
    expect(stdout + stderr).not.toMatch(/hunter|4242/);
  }

  test('a password logs in, and neither it nor a wrong one shows', async ({ latchwork, start }) => {
    const { port } = await start.server({ args: ['--requirepass', 'hunter/2'] });
    await expectHidden(latchwork('list', '--url', `redis://:hunter%2F2@127.0.0.1:${port}`), 0);
    await expectHidden(latchwork('list', '--json', '--url', `redis://:hunter3@127.0.0.1:${port}`), 69);
  });

  test('nor when Redis is unreachable', async ({ latchwork }) => {
    const url = `redis://ann:hunter2@127.0.0.1:${await freePort()}`;
    const modes = [[], ['--cluster'], ['--sentinel', 'main']];
    await Promise.all(
      modes.map((mode) => expectHidden(latchwork('list', '--url', url, '--timeout', '200ms', ...mode), 69)),
    );
  });

  test('nor when the server quotes it back', async ({ latchwork, start }) => {
    const config = 'requirepass other\nrename-command AUTH ""\nrename-command HELLO ""';
    const { port } = await start.server({ config });
    await expectHidden(
      latchwork('list', '--timeout', '200ms', '--url', `redis://:hunter2@127.0.0.1:${port}`),
      69,
    );
  });

  test.for([
    'redis://localhost:4242/hunter2@127.0.0.1',
    'redis://localhost:4242#hunter2@127.0.0.1',
    'redis://localhost:4242?hunter2@127.0.0.1',
    'redis://:hunter%zz@127.0.0.1:1',
    'redis://:hunter2@127.0.0.1:port',
    'ann:hunter2@127.0.0.1',
  ])('nor from the bad URL %s', (url, { latchwork }) => expectHidden(latchwork('list', '--url', url), 64));

  test('nor from a URL in the wrong place', async ({ latchwork }) => {
    const url = 'redis://ann:hunter2@127.0.0.1:1';
    await expectHidden(latchwork(url, 'list'), 64);
    await expectHidden(latchwork('list', `--ulr=${url}`), 64);
    await expectHidden(latchwork('inspect', url), 1);
  });
});
