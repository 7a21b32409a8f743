import { spawn, spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { test as base, until } from '../support/index.js';

export const CLI = fileURLToPath(new URL('../../dist/cli.js', import.meta.url));

/** In a session of its own, so that it behaves alike whether or not the tests have a terminal. */
function startProgram([program, ...args], env) {
  const child = spawn(program, args, { detached: true, env: { ...process.env, _: program, ...env } });
  const seen = { stdout: '', stderr: '' };
  child.stdout.on('data', (chunk) => (seen.stdout += chunk));
  child.stderr.on('data', (chunk) => (seen.stderr += chunk));
  child.stdin.on('error', () => {});
  const done = new Promise((resolve) => child.once('close', (code) => resolve({ code, ...seen })));
  const printed = (pattern, stream = 'stdout') =>
    until(() => seen[stream].match(pattern), 20_000).catch((cause) => {
      throw new Error(`It never printed ${pattern}, but ${JSON.stringify(seen)}`, { cause });
    });
  return { child, seen, done, printed };
}

/**
 * `launchProgram` starts any program with the file's server as REDIS_URL, and `launch` the built command line.
 * `latchwork` also awaits its end.
 */
export const test = base.extend({
  launchProgram: ({ start, server }, use) =>
    use((argv, env) =>
      start.own(startProgram(argv, { REDIS_URL: server.url, ...env }), ({ child }) => child.kill('SIGKILL')),
    ),
  launch: ({ launchProgram }, use) =>
    use((args, env) => launchProgram([process.execPath, CLI, ...args], env)),
  latchwork: ({ launch }, use) =>
    use((...args) => {
      const { child, done } = launch(args);
      child.stdin.end();
      return done;
    }),
});

export const ps = (pid, field) => spawnSync('ps', ['-o', `${field}=`, '-p', pid]).stdout.toString();

/** A zombie has ended: in a container, nobody may be there to reap it. */
export const isRunning = (pid) => /^\s*[^Z\s]/.test(ps(pid, 'stat'));

export const sh = (script) => ['--', 'sh', '-c', script];

/** Ways for a child to leave the command's process group. `$CHILD` is a script to run there. */
export const ESCAPES = {
  timeout: 'timeout 30 sh -c "$CHILD" &',
  setsid: 'setsid sh -c "$CHILD" &',
  'job control': `bash -c 'set -m; sh -c "$CHILD" &' &`,
  'a double fork': 'setsid -f sh -c "$CHILD";',
  'a double fork that empties its environment': 'env -i setsid -f sh -c "$CHILD";',
  'a double fork that closes its descriptors': `perl -MPOSIX -e 'POSIX::close $_ for 3..999; exec @ARGV' setsid -f sh -c "$CHILD";`,
};

/** It prints its pid, and only SIGKILL ends it early. */
export const CHILD = 'trap "" TERM HUP; echo child $$; exec sleep 30';
