// `latchwork run` with a real terminal, nohup and a PID namespace.
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { CHILD, CLI, ESCAPES, isRunning, sh, test as base } from '../cli/support.js';
import { sleep, until } from '../support/index.js';

const linux = process.platform === 'linux';
const UNSHARE = ['unshare', '--map-root-user', '--pid', '--fork', '--kill-child'];
const canUnshare = spawnSync(UNSHARE[0], [...UNSHARE.slice(1), '--mount-proc', 'true']).status === 0;

const test = base.extend({
  directory: ({ start }, use) =>
    use(
      start.own(mkdtempSync(join(tmpdir(), 'latchwork-cli-')), (path) => rmSync(path, { recursive: true })),
    ),
  /** An interactive shell on a pseudo-terminal, where `$RUN` stands for `latchwork run NAME --`. */
  terminal: ({ launchProgram, directory, name }, use) =>
    use(async (env, shell = 'bash --norc --noprofile -i') => {
      const RUN = `${process.execPath} ${CLI} run ${name} --kill-after 200ms --lease 2s --`;
      const session = launchProgram(['script', '-qec', `cd ${directory}; exec ${shell}`, '/dev/null'], {
        RUN,
        SHELL: '/bin/sh',
        HISTFILE: '/dev/null',
        ...env,
      });
      const type = (text) => session.child.stdin.write(text);
      type('echo shell $$\n');
      const [, shellPid] = await session.printed(/shell (\d+)/);
      return { ...session, type, shellPid };
    }),
});

const holderOf = async (client, name) => (await until(() => client.inspect(name))).holders[0].pid;

describe.runIf(linux)('on a terminal', () => {
  const PROMPT = 'echo Password: >/dev/tty; read word </dev/tty; echo "got $word"';
  const COUNT_SIGNALS = `let count = 0;
    process.on('SIGINT', () => count++ || setTimeout(() => process.exit(40 + count), 500));
    console.log('ready'); setTimeout(() => {}, 30000);`;

  test.for(['', '</dev/null 2>&1 | cat'])(
    'the command prompts on /dev/tty %s',
    async (streams, { terminal }) => {
      const { type, printed } = await terminal({ PROMPT });
      type(`$RUN sh -c "$PROMPT" ${streams}\n`);
      await printed(/Password:/);
      type('secret\n');
      expect(await printed(/got secret/)).toBeTruthy();
    },
  );

  test.for(['Ctrl-C', 'kill'])('SIGINT by %s arrives once', async (how, { terminal, client, name }) => {
    const { type, printed } = await terminal({ COUNT_SIGNALS });
    type(`$RUN ${process.execPath} -e "$COUNT_SIGNALS"; echo "code $?"\n`);
    await printed(/ready/);
    if (how === 'Ctrl-C') type('\x03');
    else process.kill(await holderOf(client, name), 'SIGINT');
    expect((await printed(/code (\d+)/))[1]).toBe('41');
  });

  test('Ctrl-Z leaves neither the command nor the renewals suspended', async ({ terminal, redis, name }) => {
    const { type, printed } = await terminal({ PROMPT });
    type('$RUN sh -c "$PROMPT"\n');
    await printed(/Password:/);
    type('\x1a');
    await sleep(2500);
    expect(await redis.exists(name)).toBe(1);
    type('secret\n');
    await printed(/got secret/);
  });

  test('a background job that prompts keeps its lock until fg', async ({ terminal, redis, name }) => {
    const { type, printed } = await terminal({ PROMPT });
    type('$RUN sh -c "$PROMPT" &\n');
    await printed(/Password:/);
    await sleep(2500);
    expect(await redis.exists(name)).toBe(1);
    type('fg\nsecret\n');
    await printed(/got secret/);
  });

  test.for(['SIGTERM', 'SIGKILL', 'a hang-up'])(
    '%s stops every descendant, and spares the rest of the pipeline',
    async (cause, { terminal, client, name }) => {
      const escapes = [...Object.values(ESCAPES), 'sh -c "$CHILD" &'];
      const { type, printed, seen, child } = await terminal({
        CHILD,
        SCRIPT: `${escapes.join(' ')} sleep 30`,
      });
      type('$RUN sh -c "$SCRIPT" | (cat; echo "spared $?")\n');
      await printed(new RegExp(`(child \\d+[^]*?){${escapes.length}}\\n`));
      const children = seen.stdout.match(/(?<=child )\d+/g);
      if (cause === 'a hang-up') child.kill('SIGKILL');
      else process.kill(await holderOf(client, name), cause);
      await client.getLock(name).lock();
      expect(children.filter(isRunning)).toEqual([]);
      if (cause !== 'a hang-up') await printed(/spared 0/);
    },
  );

  test.for(['bash --norc --noprofile -i', 'dash -i'])(
    'nohup protects a wait and a run from a hang-up, in %s',
    async (shell, { terminal, client, redis, directory, name }) => {
      const hold = await client.getLock(name).lock();
      const SCRIPT = 'touch started; for _ in $(seq 300); do [ -e go ] && exec touch done; sleep 0.1; done';
      const { type, printed, child, shellPid } = await terminal({ SCRIPT }, shell);
      type('nohup $RUN sh -c "$SCRIPT" & echo "job $!"\n');
      const [, job] = await printed(/job (\d+)/);
      await until(async () => (await redis.pubsub('CHANNELS', `*${name}*`)).length);
      process.kill(-job, 'SIGHUP');
      await hold.unlock();
      await until(() => existsSync(join(directory, 'started')));
      child.kill('SIGKILL');
      await until(() => !isRunning(shellPid));
      process.kill(-job, 'SIGHUP');
      await sleep(300);
      writeFileSync(join(directory, 'go'), '');
      await until(() => !isRunning(job));
      expect(existsSync(join(directory, 'done'))).toBe(true);
      expect(readFileSync(join(directory, 'nohup.out'), 'utf8')).not.toMatch(/error/i);
    },
  );
});

describe.runIf(linux)('without a terminal', () => {
  test.for(['nohup "$@"', '"$@" nohup'])(
    '%s protects the command',
    async (line, { launchProgram, client, name }) => {
      const script = `${line} sh -c 'echo ready; read _; exit 7'; exit $?`;
      const cli = launchProgram(['bash', '-c', script, 'bash', process.execPath, CLI, 'run', name, '--']);
      await cli.printed(/ready/);
      process.kill(await holderOf(client, name), 'SIGHUP');
      await sleep(300);
      cli.child.stdin.end();
      expect((await cli.done).code).toBe(7);
    },
  );

  test("make's job server gets through", async ({ launchProgram, directory, name, skip }) => {
    skip(spawnSync('make', ['--version']).status !== 0, 'make is not installed');
    const makefile = `all:\n\t+@${process.execPath} ${CLI} run ${name} -- make -s inner\ninner:\n\t@echo built\n`;
    writeFileSync(join(directory, 'Makefile'), makefile);
    const { done } = launchProgram(['make', '-s', '-j2', '-C', directory]);
    expect(await done).toEqual({ code: 0, stdout: 'built\n', stderr: '' });
  });

  test('a child that drops both markers is known by its parent, even once that has gone', async ({
    launch,
    name,
  }) => {
    const script = `env -i perl -MPOSIX -e 'POSIX::close $_ for 3..999; exec @ARGV' setsid sh -c "$CHILD" & sleep 2.5`;
    const cli = launch(['run', name, '--kill-after', '0', ...sh(script)], { CHILD });
    const [, child] = await cli.printed(/child (\d+)/);
    await until(() => cli.child.exitCode === 0);
    expect(isRunning(child)).toBe(false);
  });

  test("a run ends a run inside it, and leaves a neighbour's alone", async ({ launch, name }) => {
    const script = sh(`${ESCAPES['a double fork']} read _`);
    const outer = launch(['run', name, '--', process.execPath, CLI, 'run', `${name}:inner`, ...script], {
      CHILD,
    });
    const neighbour = launch(['run', `${name}:other`, ...script], { CHILD });
    const [[, inner], [, other]] = [
      await outer.printed(/child (\d+)/),
      await neighbour.printed(/child (\d+)/),
    ];
    outer.child.kill('SIGKILL');
    await outer.done;
    expect([isRunning(inner), isRunning(other)]).toEqual([false, true]);
  });

  test.for(['SIGTERM', 'SIGKILL'])(
    'the listing by ps, as on macOS, finds them after %s',
    async (signal, { launch, client, directory, name }) => {
      // Linux's ps spells macOS's -E as e.
      const realPs = execFileSync('which', ['ps'], { encoding: 'utf8' }).trim();
      writeFileSync(join(directory, 'ps'), `#!/bin/sh\nshift 3; exec ${realPs} axwwe "$@"\n`, {
        mode: 0o755,
      });
      // A wrapper, since the guard is started from process.execPath and without NODE_OPTIONS.
      const [node, preload] = [join(directory, 'node'), join(directory, 'darwin.cjs')];
      writeFileSync(node, `#!/bin/sh\nexec ${process.execPath} -r ${preload} "$@"\n`, { mode: 0o755 });
      writeFileSync(
        preload,
        `Object.defineProperty(process, 'platform', { value: 'darwin' }); process.execPath = '${node}';`,
      );
      const escapes = Object.values(ESCAPES).filter((escape) => !escape.startsWith('env -i'));
      const cli = launch(
        ['run', name, '--lease', '2s', '--kill-after', '200ms', ...sh(`${escapes.join(' ')} read _`)],
        {
          CHILD,
          NODE_OPTIONS: `-r ${preload}`,
          PATH: `${directory}:${process.env.PATH}`,
        },
      );
      await cli.printed(new RegExp(`(child \\d+\\n){${escapes.length}}`));
      cli.child.kill(signal);
      await client.getLock(name).lock();
      expect(cli.seen.stdout.match(/\d+/g).filter(isRunning)).toEqual([]);
    },
  );
});

// Root without the right to signal other users stands in for a user whose command calls sudo.
test.runIf(linux && process.getuid() === 0)(
  'the lock is kept while a process that cannot be killed goes on',
  async ({ launchProgram, redis, name }) => {
    const script = `setpriv --reuid 65534 sh -c 'echo child $$; exec sleep 30' & read _; exit 0`;
    const run = [process.execPath, CLI, 'run', name, '--kill-after', '0', ...sh(script)];
    const cli = launchProgram(['setpriv', '--bounding-set', '-kill', '--inh-caps', '-kill', ...run]);
    const [, child] = await cli.printed(/child (\d+)/);
    cli.child.stdin.end();
    await cli.printed(new RegExp(`SIGKILL did not end: ${child}`), 'stderr');
    expect(await redis.exists(name)).toBe(1);
    process.kill(Number(child));
    expect((await cli.done).code).toBe(0);
    expect(await redis.exists(name)).toBe(0);
  },
);

describe.runIf(canUnshare)('as PID 1', () => {
  const run = (name, ...rest) => [process.execPath, CLI, 'run', name, '--kill-after', '1h', ...rest];

  test.for([
    ['has finished', '(true &); sleep 0.3'],
    ['ends on SIGTERM', 'setsid -f sleep 600'],
  ])(
    'it does not wait out --kill-after for an orphan that %s',
    async ([, script], { launchProgram, redis, name }) => {
      const { done } = launchProgram([
        ...UNSHARE,
        '--mount-proc',
        ...run(name, ...sh(`${script}; echo $PPID`)),
      ]);
      expect(await done).toEqual({ code: 0, stdout: '1\n', stderr: '' });
      expect(await redis.exists(name)).toBe(0);
    },
  );

  test("it refuses another namespace's /proc", async ({ launchProgram, name }) => {
    const { done } = launchProgram([...UNSHARE, ...run(name, '--', 'echo', 'ran')]);
    expect(await done).toMatchObject({ code: 64, stdout: '', stderr: expect.stringContaining('/proc') });
  });
});
