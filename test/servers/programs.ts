// Other servers and proxies, run for real on loopback.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { killWithParent } from '../../dev/reaper.js';
import { freePort } from '../../dev/redis-server.js';
import { type Resources, until } from '../support/index.js';

const scratch = async (start: Resources) =>
  start.own(await mkdtemp(join(tmpdir(), 'latchwork-')), (dir) => rm(dir, { recursive: true, force: true }));

/** Gives the URL, once the program listens. */
async function launch(start: Resources, program: string, args: string[], port: number) {
  const child = spawn(program, args, { stdio: 'ignore' });
  await once(child, 'spawn');
  killWithParent(child);
  const exited = once(child, 'exit');
  start.own(child, () => (child.kill('SIGKILL'), exited));
  await until(() => {
    const socket = connect(port, '127.0.0.1');
    return once(socket, 'connect').then(
      () => socket.destroy(),
      () => false,
    );
  });
  return `redis://127.0.0.1:${port}`;
}

/** twemproxy, which Debian calls nutcracker, in front of `ports`. It is given no `hash_tag`, so it ignores braces. */
export async function twemproxy(start: Resources, ports: number[], settings = {}) {
  const [dir, port] = [await scratch(start), await freePort()];
  const servers = ports.map((each, at) => `127.0.0.1:${each}:1 shard${at}`);
  const pool = { listen: `127.0.0.1:${port}`, redis: true, hash: 'md5', timeout: 2500, ...settings };
  const lines = Object.entries(pool).map(([key, value]) => `  ${key}: ${value}\n`);
  await writeFile(
    join(dir, 'pool.yml'),
    `pool:\n${lines.join('')}  servers:\n${servers.map((it) => `    - ${it}\n`).join('')}`,
  );
  const args = ['-c', join(dir, 'pool.yml'), '-a', '127.0.0.1', '-s', String(await freePort())];
  return launch(start, 'nutcracker', [...args, '-o', join(dir, 'log')], port);
}

/** The program that `KVROCKS` names. */
export async function kvrocks(start: Resources, ...settings: string[]) {
  const [dir, port] = [await scratch(start), await freePort()];
  const args = [
    ...`--bind 127.0.0.1 --port ${port} --log-dir stdout --workers 2`.split(' '),
    '--dir',
    dir,
    ...settings,
  ];
  return launch(start, process.env.KVROCKS!, args, port);
}
