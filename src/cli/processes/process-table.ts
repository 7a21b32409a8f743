import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { CliError } from '../exit-codes.js';
import { type Marker, variableOf } from './marker.js';

export interface ProcessEntry {
  pid: number;
  parent: number;
  group: number;
  /** Only Linux tells. */
  session?: number;
  /** Tells a process from a later one with the same pid. */
  started: string;
  /** A zombie: it does nothing more, but is listed until its parent collects it. */
  ended: boolean;
  carries(marker: Marker): boolean;
}

export function listProcesses(): ProcessEntry[] {
  return process.platform === 'linux' ? listFromProc() : listFromPs();
}

/** The pids of another namespace's /proc would make us signal strangers. */
export function requireProcessTable(): void {
  if (process.platform === 'win32')
    throw new CliError('USAGE', 'run needs process groups: Windows has none.');
  if (process.platform === 'linux' && ifVisible(() => readlinkSync('/proc/self')) !== String(process.pid))
    throw new CliError('USAGE', 'run needs /proc, mounted for its own PID namespace.');
}

function listFromProc(): ProcessEntry[] {
  return readdirSync('/proc').flatMap((pid) => {
    const stat = /^\d+$/.test(pid) && ifVisible(() => readFileSync(`/proc/${pid}/stat`, 'latin1'));
    if (!stat) return [];
    // The fields follow the program's name, which may itself hold spaces and brackets.
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    const [state, parent, group, session] = fields;
    const [threads, started = ''] = [fields[17], fields[19]];
    return {
      pid: Number(pid),
      parent: Number(parent),
      group: Number(group),
      session: Number(session),
      started,
      // A process also shows as a zombie when its first thread has ended and others go on.
      ended: state === 'Z' && Number(threads) <= 1,
      carries: (marker) =>
        ifVisible(() => readlinkSync(`/proc/${pid}/fd/${marker.descriptor}`).includes(marker.id)) ||
        ifVisible(() => readFileSync(`/proc/${pid}/environ`).includes(`${variableOf(marker)}=`)) === true,
    };
  });
}

/** Undefined for a process that has gone, or that belongs to another user. */
function ifVisible<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    const { code = '' } = error as NodeJS.ErrnoException;
    if (['ENOENT', 'ESRCH', 'EACCES', 'EPERM'].includes(code)) return undefined;
    throw error;
  }
}

function listFromPs(): ProcessEntry[] {
  const withEnvironment = process.platform === 'darwin' ? '-E' : '-e';
  const columns = ['pid', 'ppid', 'pgid', 'stat', 'lstart', 'command'].flatMap((name) => ['-o', `${name}=`]);
  const text = execFileSync('ps', ['-A', '-ww', withEnvironment, ...columns], {
    encoding: 'latin1',
    env: { PATH: `${process.env.PATH ?? '/usr/bin'}:/bin`, LC_ALL: 'C', TZ: 'UTC' },
    maxBuffer: Infinity,
  });
  const rows = text.matchAll(/^ *(\d+) +(\d+) +(\d+) +(\S+) +(.+?:\d\d \d{4})(.*)$/gm);
  return Array.from(rows, ([, pid, parent, group, state = '', started = '', command = '']) => ({
    pid: Number(pid),
    parent: Number(parent),
    group: Number(group),
    started,
    ended: state.startsWith('Z'),
    carries: (marker) => command.includes(`${variableOf(marker)}=`),
  }));
}
