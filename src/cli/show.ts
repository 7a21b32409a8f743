import type { Client, ListedLock, Owner } from '../index.js';
import type { Invocation } from './arguments.js';
import { CliError, EXIT } from './exit-codes.js';
import { printable, type Output } from './output.js';

export async function list(client: Client, { name: pattern }: Invocation, output: Output): Promise<number> {
  const locks: ListedLock[] = [];
  for await (const lock of client.list(pattern)) locks.push(lock);
  locks.sort((a, b) => (a.name < b.name ? -1 : 1));
  output.result(locks, locks.length > 0 ? table(locks) : ['No locks are held.']);
  return EXIT.OK;
}

export async function inspect(client: Client, { name }: Invocation, output: Output): Promise<number> {
  const lock = await findLock(client, name);
  output.result(lock, details(lock));
  return EXIT.OK;
}

export async function findLock(client: Client, name: string): Promise<ListedLock> {
  const inspection = await client.inspect(name);
  if (!inspection) throw new CliError('NOT_LOCKED', `"${name}" is not locked.`);
  return { name, ...inspection };
}

export function details({ name, kind, ttl, holders, queue }: ListedLock): string[] {
  return columns([
    ['Name', name],
    ['Kind', kind],
    ['Time left', timeLeft(ttl)],
    ...holders.map((holder) => ['Holder', `${who(holder)}, hold count ${holder.holdCount}`]),
    ...queue.map((waiter, index) => [`Queue ${index + 1}`, who(waiter)]),
  ]);
}

/** A row for each holder. */
function table(locks: ListedLock[]): string[] {
  const rows = locks.flatMap(({ name, kind, ttl, holders, queue }) =>
    holders.map((holder) =>
      [name, kind, holder.host ?? holder.id, holder.pid, holder.holdCount, timeLeft(ttl), queue.length].map(
        (cell) => String(cell ?? '-'),
      ),
    ),
  );
  return columns([['NAME', 'KIND', 'HOST', 'PID', 'HOLDS', 'TIME LEFT', 'QUEUE'], ...rows]);
}

/** Java's Redisson stores no host or pid, only an id. */
function who({ host, pid, id }: Owner): string {
  return host === null ? `id ${id}` : `host ${host}, pid ${pid}`;
}

function timeLeft(ttl: number): string {
  return `${(ttl / 1000).toFixed(1)}s`;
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
