import { spawn, spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { test as base, until } from '../support/index.js';

const CLI = fileURLToPath(new URL('../../dist/cli.js', import.meta.url));

function startCli(args, env) {
  const child = spawn(process.execPath, [CLI, ...args], { env: { ...process.env, ...env } });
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

/** `launch` starts the built command line on the file's server. `latchwork` also awaits its end. */
export const test = base.extend({
  launch: ({ start, server }, use) =>
    use((args, env) =>
      start.own(startCli(args, { REDIS_URL: server.url, ...env }), ({ child }) => child.kill('SIGKILL')),
    ),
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
