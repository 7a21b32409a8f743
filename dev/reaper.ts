import { type ChildProcess, spawn } from 'node:child_process';
import type { Socket } from 'node:net';

/**
 * Kills `child` if this process ends first. An `exit` handler would miss SIGKILL, so a small shell waits on a
 * pipe that the kernel closes however we die. It also removes `directory`.
 */
export function killWithParent(child: ChildProcess, directory = ''): void {
  if (child.pid === undefined) return;
  const script = 'read -r _ || { kill -9 "$0"; [ -z "$1" ] || rm -rf "$1"; }';
  const reaper = spawn('/bin/sh', ['-c', script, String(child.pid), directory], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  reaper.unref();
  (reaper.stdin as Socket).unref();
  // Once the child has gone, its pid may become another program's.
  child.once('exit', () => reaper.kill('SIGKILL'));
}
