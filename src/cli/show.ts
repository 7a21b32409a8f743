import type { LatchworkClient, LockInspection } from '../index.js';
import type { Invocation } from './arguments.js';
import { CliError, EXIT } from './exit-codes.js';
import { printable, type Output } from './output.js';

export type NamedLock = { name: string } & LockInspection;
type Party = { host: string | null; pid: number | null; id: string };

export async function list(
  client: LatchworkClient,
  { name: pattern }: Invocation,
  output: Output,
): Promise<number> {
  const locks: NamedLock[] = [];
  for await (const lock of client.list(pattern)) locks.push(lock);
  locks.sort((a, b) => (a.name < b.name ? -1 : 1));
  output.result(locks, locks.length > 0 ? table(locks) : ['No locks are held.']);
  return EXIT.OK;
}

export async function inspect(
  client: LatchworkClient,
  { name }: Invocation,
  output: Output,
): Promise<number> {
  const lock = await findLock(client, name);
  output.result(lock, details(lock));
  return EXIT.OK;
}

export async function findLock(client: LatchworkClient, name: string): Promise<NamedLock> {
  const inspection = await client.inspect(name);
  if (!inspection) throw new CliError('NOT_LOCKED', `"${name}" is not locked.`);
  return { name, ...inspection };
}

export function details({ name, kind, ttl, holders, queue }: NamedLock): string[] {
  return columns([
    ['Name', name],
    ['Kind', kind],
    ['Time left', timeLeft(ttl)],
    ...holders.map((holder) => ['Holder', `${who(holder)}, hold count ${holder.holdCount}`]),
    ...queue.map((waiter, index) => [`Queue ${index + 1}`, who(waiter)]),
  ]);
}

/** A row for each holder. A fair lock between two holders has none, but still has its queue. */
function table(locks: NamedLock[]): string[] {
  const rows = locks.flatMap(({ name, kind, ttl, holders, queue }) =>
    (holders.length > 0 ? holders : [undefined]).map((holder) =>
      [
        name,
        kind,
        holder?.host ?? holder?.id,
        holder?.pid,
        holder?.holdCount,
        timeLeft(ttl),
        queue.length,
      ].map((cell) => String(cell ?? '-')),
    ),
  );
  return columns([['NAME', 'KIND', 'HOST', 'PID', 'HOLDS', 'TIME LEFT', 'QUEUE'], ...rows]);
}

/** Java's Redisson stores no host or pid, only an id. */
function who({ host, pid, id }: Party): string {
  return host === null ? `id ${id}` : `host ${host}, pid ${pid}`;
}

function timeLeft(ttl: number): string {
  return ttl < 0 ? '-' : `${(ttl / 1000).toFixed(1)}s`;
}

function columns(rawRows: string[][]): string[] {
  const rows = rawRows.map((row) => row.map(printable));
  const widths = rows.reduce<number[]>(
    (widest, row) => row.map((cell, column) => Math.max(cell.length, widest[column] ?? 0)),
    [],
  );
  return rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd(),
  );
}
