import { setTimeout as sleep } from 'node:timers/promises';
import type { Marker } from './marker.js';
import { listProcesses, type ProcessEntry } from './process-table.js';

const POLL_INTERVAL = 20;
const LONGEST_KILL_INTERVAL = 1000;

/** Pids with their start times. */
export type KnownProcesses = [pid: number, started: string][];

/**
 * A command and every process that it starts. Node can neither adopt orphans nor make a cgroup, so they are
 * looked up: a process counts if it carries the marker, or if its parent, or the leader of its group or
 * session, counts. Once found it is remembered, as those links break when a parent exits.
 */
export class Descendants {
  readonly #known: Map<number, string>;

  constructor(
    private readonly marker: Marker,
    known: KnownProcesses = [],
  ) {
    this.#known = new Map(known);
  }

  get known(): KnownProcesses {
    return [...this.#known];
  }

  /** Takes a child that we have not collected yet, so that its pid cannot be anyone else's. */
  add(pid: number): void {
    const table = listProcesses();
    this.#known.set(pid, table.find((entry) => entry.pid === pid)?.started ?? '');
    this.#follow(table);
  }

  /** Remembers new relatives. It reads no markers: that can block on a stuck process, and delay renewals. */
  track(): void {
    this.#follow(listProcesses());
  }

  running(): ProcessEntry[] {
    const table = listProcesses();
    // The process that made the marker has its file open too.
    const others = table.filter(({ pid }) => pid !== this.marker.creator && !this.#known.has(pid));
    return this.#follow(
      table,
      others.filter((entry) => entry.carries(this.marker)),
    );
  }

  /** Signals whole groups where they are the command's, which also reaches a child forked since the listing. */
  signal(signal: NodeJS.Signals, processes = this.running()): void {
    for (const target of new Set(
      processes.map(({ pid, group }) => (this.#known.has(group) ? -group : pid)),
    )) {
      try {
        process.kill(target, signal);
      } catch {
        // It has ended, or it is another user's and can only be waited for.
      }
    }
  }

  /** SIGTERM, and then a grace for all to end. Says whether they did. */
  async terminate(graceIsOver: () => boolean): Promise<boolean> {
    const processes = this.#remaining();
    if (processes.length === 0) return true;
    this.signal('SIGTERM', processes);
    this.signal('SIGCONT', processes); // A suspended process cannot act on SIGTERM.
    while (!graceIsOver()) {
      await sleep(POLL_INTERVAL);
      if (this.#remaining().length === 0) return true;
    }
    return false;
  }

  /** SIGKILL until none is left. `onSurvivors` is told once if that takes more than a second or so. */
  async kill(onSurvivors?: (pids: number[]) => void): Promise<void> {
    for (let pause = POLL_INTERVAL; ; pause = Math.min(2 * pause, LONGEST_KILL_INTERVAL)) {
      const processes = this.#remaining();
      if (processes.length === 0) return;
      this.signal('SIGKILL', processes);
      if (pause === LONGEST_KILL_INTERVAL) {
        onSurvivors?.(processes.map(({ pid }) => pid));
        onSurvivors = undefined;
      }
      await sleep(pause);
    }
  }

  /** A listing is not atomic, and misses the child of a process that forks and exits meanwhile. */
  #remaining(): ProcessEntry[] {
    const processes = this.running();
    return processes.length > 0 ? processes : this.running();
  }

  #follow(table: ProcessEntry[], marked: ProcessEntry[] = []): ProcessEntry[] {
    const known = this.#known;
    // A pid is not given out again while it names a group or a session, even if its process has gone.
    const inUse = new Set(table.flatMap(({ pid, group, session }) => [pid, group, session]));
    for (const pid of known.keys()) if (!inUse.has(pid)) known.delete(pid);
    for (const { pid, started } of table) if (known.get(pid) !== started) known.delete(pid);

    const isNewRelative = ({ pid, parent, group, session = group }: ProcessEntry): boolean =>
      !known.has(pid) && (known.has(parent) || known.has(group) || known.has(session));
    let found = marked;
    do {
      for (const { pid, started } of found) known.set(pid, started);
      found = table.filter(isNewRelative);
    } while (found.length > 0);
    return table.filter(({ pid, ended }) => known.has(pid) && !ended);
  }
}
