// What a chaos run records. Times are milliseconds on the machine's monotonic clock, which processes share.
import { closeSync, openSync, readFileSync, writeSync } from 'node:fs';

export const now = (): number => Number(process.hrtime.bigint() / 1000n) / 1000;

/** One call to the library. A field is absent until the call has got that far. */
export interface Call {
  id: string;
  pid: number;
  operation: string;
  names: string[];
  askedAt: number;
  /** How much of each object a hold takes: 1 if exclusive, a quarter for one of four permits. */
  share?: number;
  /** What the call adds to the count of a semaphore or latch. */
  delta?: number;
  /** The limit that the caller put on its wait. */
  waitTime?: number;
  /** The tick that a `runOnce` asked for, if somebody has to run it. */
  dueTick?: number;
  /** Renewed, by a client on default settings. */
  hasDefaultLease?: boolean;
  enteredAt?: number;
  /** A fencing token, or the tick of a `runOnce`. */
  token?: number;
  /** The shared value or the ticket that it made, and the one that it got or adopted. */
  produced?: string;
  received?: string;
  adoptedToken?: number;
  /** The holder had not been told of a loss by this time. Absent if it was told before its first step. */
  trustedUntil?: number;
  leftAt?: number;
  /** Whether it left because it was told of a loss. */
  wasLost?: boolean;
  /** The pids in a fair lock's queue, as read at some time between `from` and `to`. */
  queue?: { pids: (number | null)[]; from: number; to: number };
  /** A latch's round: its count after two of three ids, whether it was made to fail, and what its waiter saw. */
  round?: { count: number; fails: boolean; opened: boolean };
  settledAt?: number;
  /** `done`, `busy`, an error's code, or the text of an error that has none. */
  outcome?: string;
}

/** A primary that came back with no data. */
export interface Restart {
  /** The objects that it had. */
  names: string[];
  /** The old server ended, and the new one began, between these two times. */
  killedAt: number;
  startedAt: number;
  /** When it first served keys. A Cluster node refuses to for a while. */
  servingAt: number;
  /** Whether the clients' sockets stayed open and never answered again. */
  wasSilent?: boolean;
}

export interface Fault {
  kind: string;
  from: number;
  to: number;
  /** The worker that it hit. Absent for a fault of the servers. */
  pid?: number;
  /** Whether a waiter may rightly lose its place in a fair queue through it. */
  unseats?: boolean;
  /** Whether it keeps a worker from a primary that works. A fault of replicas alone does not. */
  outage?: boolean;
  /** How long clients may need to recover once it has ended, if that is longer than usual. */
  aftermath?: number;
  /** Whether a primary was replaced. */
  failover?: boolean;
  /** The fault lasts until the latches have been set again. */
  restart?: Restart;
}

/** The state of things after the faults have stopped. */
export interface Ending {
  /** When the latch that every worker awaits was counted down. */
  gateOpenedAt: number;
  /** A semaphore has a declared limit, its `initial`. A latch is set to `initial` again after a restart. */
  counts: { name: string; kind: 'semaphore' | 'latch'; initial: number; final: number }[];
  /** The resource behind the fenced lock. Each accepted write was meant to add one to `value`. */
  resource: { value: number; accepted: number; refused: number };
  leftoverKeys: string[];
  /** Workers that crashed or did not exit by themselves. */
  failedWorkers: string[];
  /** Why the run was cut short, if a fault could not be injected or mended. */
  breakdown?: string;
}

export interface History {
  calls: Call[];
  faults: Fault[];
  ending: Ending;
}

/** Writes each step of a call straight to a file, so that SIGKILL loses nothing. */
export class Journal {
  private readonly file: number;

  constructor(path: string) {
    this.file = openSync(path, 'a');
  }

  note(id: string, fields: Partial<Call>): void {
    writeSync(this.file, `${JSON.stringify({ id, ...fields })}\n`);
  }

  close(): void {
    closeSync(this.file);
  }
}

export function readJournal(path: string): Call[] {
  const calls = new Map<string, Call>();
  // The last piece is empty, or a line that a kill cut short.
  for (const line of readFileSync(path, 'utf8').split('\n').slice(0, -1)) {
    const step = JSON.parse(line) as Call;
    calls.set(step.id, { ...calls.get(step.id), ...step });
  }
  return [...calls.values()];
}
