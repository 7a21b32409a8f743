import { describe, expect } from 'vitest';
import { CHILD, CLI, ESCAPES, isRunning, ps, sh, test } from './support.js';
import { sleep, until } from '../support/index.js';

/** A shell and its child, which both ignore SIGTERM and print their pids. */
const STUBBORN_FAMILY = sh('trap "" TERM; sleep 60 & echo $$ $!; wait');

async function familyOf(cli) {
  const [, ...pids] = await cli.printed(/(\d+) (\d+)\n/);
  expect(pids.filter(isRunning)).toEqual(pids);
  return pids;
}

const ended = (pids) => until(() => !pids.some(isRunning));

describe.concurrent('run', () => {
  test('holds the lock, passes on streams and exit code, and releases', async ({ launch, client, name }) => {
    const cli = launch(['run', name, ...sh('echo started; read word; echo $word >&2; exit 3')]);
    await cli.printed(/started/);
    expect((await client.inspect(name)).holders).toMatchObject([{ pid: cli.child.pid }]);
    cli.child.stdin.end('hello\n');
    expect(await cli.done).toEqual({ code: 3, stdout: 'started\n', stderr: 'hello\n' });
    expect(await client.inspect(name)).toBeNull();
  });

  test("uses no shell, and leaves the command's options alone", async ({ latchwork, name }) => {
    const result = await latchwork('run', name, '--', 'printf', '[%s]', '$HOME; *', '--json', '--', '');
    expect(result).toEqual({ code: 0, stdout: '[$HOME; *][--json][--][]', stderr: '' });
  });

  test('--json reports on stderr', async ({ latchwork, name }) => {
    const { code, stdout, stderr } = await latchwork('run', name, '--json', ...sh('echo out; kill -KILL $$'));
    expect([code, stdout, JSON.parse(stderr)]).toEqual([137, 'out\n', { name, ran: true, exitCode: 137 }]);
  });

  test.for([
    ['no-such-program', 127],
    ['./package.json', 126],
  ])('%s exits with %i and releases', async ([program, code], { latchwork, redis, name }) => {
    expect((await latchwork('run', name, '--', program)).code).toBe(code);
    expect(await redis.exists(name)).toBe(0);
  });

  test('waits for the lock, for as long as --wait allows', async ({ latchwork, client, redis, name }) => {
    const hold = await client.getLock(name).lock();
    for (const wait of ['0', '100ms']) {
      expect(await latchwork('run', name, '--wait', wait, '--', 'echo')).toMatchObject({
        code: 75,
        stdout: '',
      });
    }
    const patient = latchwork('run', name, '--', 'echo', 'ran');
    await until(async () => (await redis.pubsub('CHANNELS', `*${name}*`)).length);
    await hold.unlock();
    expect(await patient).toMatchObject({ code: 0, stdout: 'ran\n' });
  });

  test('a signal ends the wait', async ({ launch, client, redis, name }) => {
    await client.getLock(name).lock();
    const cli = launch(['run', name, '--', 'echo', 'ran']);
    await until(async () => (await redis.pubsub('CHANNELS', `*${name}*`)).length);
    cli.child.kill('SIGINT');
    expect(await cli.done).toEqual({ code: 130, stdout: '', stderr: '' });
  });

  test.for(['TERM', 'INT', 'HUP'])(
    'passes on SIG%s, and holds on meanwhile',
    async (signal, { launch, redis, name }) => {
      const script = `trap 'echo caught; read _; exit 7' ${signal}; echo ready; while :; do sleep 0.1; done`;
      const cli = launch(['run', name, ...sh(script)]);
      await cli.printed(/ready/);
      cli.child.kill(`SIG${signal}`);
      await cli.printed(/caught/);
      expect(await redis.exists(name)).toBe(1);
      cli.child.stdin.end();
      expect((await cli.done).code).toBe(7);
      expect(await redis.exists(name)).toBe(0);
    },
  );

  test('renews past the lease, even after Ctrl-Z', async ({ launch, redis, name }) => {
    const cli = launch(['run', name, '--lease', '2s', ...sh('echo ready; cat')]);
    await cli.printed(/ready/);
    cli.child.kill('SIGTSTP');
    await sleep(2500);
    expect(await redis.exists(name)).toBe(1);
    cli.child.stdin.end();
    expect((await cli.done).code).toBe(0);
  });

  test('hides --url from ps', async ({ launch, server, name }) => {
    const cli = launch(['run', name, '--url', server.url, ...sh('echo ready; cat')]);
    await cli.printed(/ready/);
    expect(ps(cli.child.pid, 'args').trim()).toBe(`latchwork run ${name}`);
  });
});

describe.concurrent('run never lets the command outlive the lock', () => {
  const quick = ['--lease', '2s', '--kill-after', '200ms'];

  test('a loss gives it SIGTERM, and exit code 76 even if it then succeeds', async ({
    launch,
    client,
    name,
  }) => {
    const script = 'trap "echo stopping; exit 0" TERM; echo ready; while :; do sleep 0.1; done';
    const cli = launch(['run', name, '--lease', '2s', ...sh(script)]);
    await cli.printed(/ready/);
    await client.forceUnlock(name);
    expect(await cli.done).toMatchObject({ code: 76, stdout: 'ready\nstopping\n' });
  });

  test.for([[[]], [['--once-within', '1m']]])(
    'a cut link kills it and its child: %j',
    async ([mode], { launch, proxy, name }) => {
      const cli = launch(['run', name, ...quick, ...mode, ...STUBBORN_FAMILY], {
        REDIS_URL: proxy.url,
      });
      const family = await familyOf(cli);
      proxy.blackHole();
      await ended(family);
      expect((await cli.done).code).toBe(76);
    },
  );

  test.for([[[]], [['--once-within', '1m']]])(
    'a cut link gives it SIGTERM early, and SIGKILL when the lease ends, whatever --kill-after says: %j',
    async ([mode], { launch, proxy, redis, name }) => {
      const script = 'trap "echo stopping" TERM; echo $$; for _ in $(seq 300); do sleep 0.1; done';
      const args = ['run', name, '--lease', '6s', '--kill-after', '1m', ...mode, ...sh(script)];
      const cli = launch(args, { REDIS_URL: proxy.url });
      const [pid] = await cli.printed(/\d+/);
      proxy.blackHole();
      await cli.printed(/stopping/);
      expect(await redis.exists(name)).toBe(1);
      await ended([pid]);
      expect((await cli.done).code).toBe(76);
    },
  );

  test('so does a link that is cut just after a slow grant', async ({ launch, proxy, name }) => {
    proxy.delay({ replies: 700 });
    const args = ['run', name, '--lease', '3s', '--kill-after', '1m', ...STUBBORN_FAMILY];
    const family = await familyOf(launch(args, { REDIS_URL: proxy.url }));
    proxy.blackHole();
    await ended(family);
  });

  test('SIGKILL of latchwork itself kills it and its child', async ({ launch, name }) => {
    const cli = launch(['run', name, ...STUBBORN_FAMILY]);
    const family = await familyOf(cli);
    cli.child.kill('SIGKILL');
    await ended(family);
  });

  test('what it leaves in the background ends before the release', async ({ launch, redis, name }) => {
    const cli = launch(['run', name, ...quick, ...sh('trap "" TERM; sleep 60 & echo $$ $!; read _; exit 0')]);
    const family = await familyOf(cli);
    cli.child.stdin.end();
    await until(async () => !(await redis.exists(name)));
    expect(family.filter(isRunning)).toEqual([]);
    expect((await cli.done).code).toBe(0);
  });
});

describe.concurrent.runIf(process.platform === 'linux')(
  'run stops children outside its process group',
  () => {
    const escapes = Object.values(ESCAPES);

    test.for([
      ['SIGTERM', ({ cli }) => cli.child.kill('SIGTERM')],
      ["the command's exit", ({ cli }) => cli.child.stdin.end()],
      ['a lost lock', ({ client, name }) => client.forceUnlock(name)],
      ['SIGKILL', ({ cli }) => cli.child.kill('SIGKILL')],
    ])('after %s', async ([cause, end], { launch, client, name }) => {
      const script = `${escapes.join(' ')} read _`;
      const cli = launch(['run', name, '--lease', '2s', '--kill-after', '200ms', ...sh(script)], { CHILD });
      await cli.printed(new RegExp(`(child \\d+\\n){${escapes.length}}`));
      const children = cli.seen.stdout.match(/\d+/g);
      expect(children.filter(isRunning)).toEqual(children);
      await end({ cli, client, name });
      // A lock that was taken away is free before its holder can know.
      if (cause === 'a lost lock') await until(() => cli.child.exitCode === 76);
      else await client.getLock(name).lock();
      expect(children.filter(isRunning)).toEqual([]);
    });

    test('SIGTERM reaches them while the command still waits for them', async ({ launch, name }) => {
      const cli = launch([
        'run',
        name,
        ...sh(`trap : TERM; timeout 60 sh -c 'echo ready; exec sleep 60'; exit 5`),
      ]);
      await cli.printed(/ready/);
      cli.child.kill('SIGTERM');
      expect((await cli.done).code).toBe(5);
    });
  },
);

describe.concurrent.runIf(process.platform === 'linux')('run passes on descriptors', () => {
  const inBash = (script, name) => ['bash', '-c', script, 'bash', process.execPath, CLI, 'run', name, '--'];

  test('under their own numbers', async ({ launchProgram, name }) => {
    const command = `bash -c 'cat <&3; cat <&7; cat "$0"; echo four >&200'`;
    const script = `"$@" ${command} <(echo three) 3<<<one 7< <(echo two) 200>&1`;
    expect(await launchProgram(inBash(script, name)).done).toEqual({
      code: 0,
      stdout: 'one\ntwo\nthree\nfour\n',
      stderr: '',
    });
  });

  test("and none of Node's own", async ({ launchProgram, name }) => {
    const { stdout } = await launchProgram(inBash('ls /proc/self/fd; echo -; "$@" ls /proc/self/fd', name))
      .done;
    const [direct, underRun] = stdout.split('-').map((listing) => listing.match(/\d+/g));
    expect(underRun).toHaveLength(direct.length + 1); // The marker.
  });
});

describe.concurrent('run --once-within', () => {
  test('runs once, then skips with exit code 0', async ({ latchwork, name }) => {
    const run = (...flags) => latchwork('run', name, '--once-within', '1m', ...flags, '--', 'echo', 'ran');
    const results = await Promise.all([run(), run(), run()]);
    expect(results.map(({ code, stdout }) => `${code} ${stdout}`).sort()).toEqual(['0 ', '0 ', '0 ran\n']);
    expect(JSON.parse((await run('--json')).stderr)).toEqual({ name, ran: false });
  });

  test('with --wait, a run that is going ends first', async ({ launch, latchwork, redis, name }) => {
    const once = ['run', name, '--once-within', '1m'];
    const first = launch([...once, ...sh('echo ready; cat')]);
    await first.printed(/ready/);
    expect((await latchwork(...once, '--wait', '50ms', '--', 'echo')).code).toBe(75);
    const second = latchwork(...once, '--wait', '20s', '--', 'echo');
    await until(async () => (await redis.pubsub('CHANNELS', `*${name}*`)).length);
    first.child.stdin.end();
    expect(await second).toMatchObject({ code: 0, stdout: '', stderr: expect.stringContaining('skipped') });
  });

  test('with --wait, nobody exits 0 until a run has succeeded', async ({ latchwork, name }) => {
    const migrate = (script) => latchwork('run', name, '--wait', '1m', '--once-within', '10m', ...sh(script));
    const failed = await Promise.all([migrate('exit 3'), migrate('exit 3'), migrate('kill -KILL $$')]);
    expect(failed.map(({ code }) => code)).toEqual([3, 3, 137]);
    const mended = await Promise.all([migrate('echo ran'), migrate('echo ran')]);
    expect(mended.map(({ code, stdout }) => `${code} ${stdout}`).sort()).toEqual(['0 ', '0 ran\n']);
  });

  test('with --wait, a run that was killed does not count', async ({ launch, latchwork, name }) => {
    const once = ['run', name, '--wait', '1m', '--once-within', '10m', '--lease', '1500ms'];
    const first = launch([...once, ...sh('echo ready; cat')]);
    await first.printed(/ready/);
    first.child.kill('SIGKILL');
    expect(await latchwork(...once, '--', 'echo', 'ran')).toMatchObject({ code: 0, stdout: 'ran\n' });
  });

  test('without --wait, a run that failed counts', async ({ latchwork, name }) => {
    const run = (...flags) => latchwork('run', name, '--once-within', '1m', ...flags, ...sh('exit 3'));
    expect([(await run()).code, (await run()).code, (await run('--wait', '0')).code]).toEqual([3, 0, 3]);
  });
});
