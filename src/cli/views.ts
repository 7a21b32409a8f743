// Descriptions as lines of text.
import type { Holder, LastRun, ListedObject, Owner, WaitingCall } from '../index.js';
import { printable } from './output.js';

const HEADINGS = [
  'NAME',
  'KIND',
  'HOST',
  'PID',
  'LABEL',
  'HELD',
  'TIME LEFT',
  'WAITERS',
  'LONGEST WAIT',
  'STATE',
];
/** `inspect` shows all of it. */
const LABEL_WIDTH = 40;

export function details(object: ListedObject): string[] {
  const { name, kind, ttl, holders, queue, waiters, ring } = object;
  return columns([
    ['Name', name],
    ['Kind', kind],
    ['Time left', timeLeft(ttl)],
    ...factsOf(object).map((fact) => ['State', fact]),
    ...holders.flatMap((holder) => [
      ['Holder', describeHolder(holder)],
      ...(holder.waitsFor ?? []).map((next) => ['', `waits for ${next}`]),
    ]),
    ...(ring ? [['Ring', [name, ...ring].join(' -> ')]] : []),
    ...waiters.map((waiter) => ['Waiter', describeWaiter(waiter)]),
    ...queue.map((waiter, index) => [`Queue ${index + 1}`, who(waiter)]),
  ]);
}

export function table(objects: ListedObject[]): string[] {
  return objects.length === 0 ? ['Nothing was found.'] : columns([HEADINGS, ...objects.flatMap(rowsOf)]);
}

/** -1 if no waiter is known. */
export function longestWait({ waiters }: ListedObject): number {
  return waiters[0]?.waitingFor ?? -1;
}

/** One for each holder, or else just one. */
function rowsOf(object: ListedObject): string[][] {
  const { name, kind, ttl, holders, queue, waiters, ring } = object;
  const state = [...(ring ? [`RING ${[name, ...ring].join(' -> ')}`] : []), ...factsOf(object)];
  const rowOf = ({ id, host, pid, label, heldFor, waitsFor = [] }: Partial<Holder>): string[] =>
    [
      name,
      kind,
      host ?? id,
      pid,
      label && label.length > LABEL_WIDTH ? `${label.slice(0, LABEL_WIDTH - 3)}...` : label,
      heldFor === undefined ? undefined : span(heldFor),
      timeLeft(ttl),
      // Java's fair waiters, and the newest of ours, are only in the queue.
      Math.max(waiters.length, queue.length),
      waiters[0] && span(waiters[0].waitingFor),
      [...state, ...(ring ? [] : waitsFor.map((next) => `waits for ${next}`))].join('; '),
    ].map((cell) => String(cell ?? '-'));
  return holders.length > 0 ? holders.map(rowOf) : [rowOf({})];
}

/** What only its kind has. */
function factsOf(object: ListedObject): string[] {
  switch (object.kind) {
    case 'semaphore':
      return [`${object.available}${object.permits === null ? '' : ` of ${object.permits}`} free`];
    case 'latch':
      return [`count ${object.count}${object.broken === null ? '' : `, broken: ${object.broken}`}`];
    case 'limiter':
      return [
        `${object.available} of ${object.rate} per ${object.per < 1000 ? `${object.per}ms` : span(object.per)} free`,
      ];
    case 'leader':
      return [`token ${object.token}`];
    default:
      return object.lastRun ? [describeRun(object.lastRun, object.holders.length > 0)] : [];
  }
}

function describeRun({ host, pid, startedAgo, tick, succeeded }: LastRun, held: boolean): string {
  return [
    `run started ${span(startedAgo)} ago`,
    ...(tick === null ? [] : [`tick ${new Date(tick).toISOString()}`]),
    ...(host === null ? [] : [`host ${host}, pid ${pid}`]),
    succeeded ? 'succeeded' : held ? 'not finished' : 'did not succeed',
  ].join(', ');
}

function describeHolder(holder: Holder): string {
  const { holdCount, heldFor, label } = holder;
  const held = heldFor === undefined ? '' : `, held for ${span(heldFor)}`;
  return `${who(holder)}, hold count ${holdCount}${held}${labelled(label)}`;
}

function describeWaiter({ host, pid, label, waitingFor }: WaitingCall): string {
  return `host ${host}, pid ${pid}, waiting for ${span(waitingFor)}${labelled(label)}`;
}

function labelled(label: string | null | undefined): string {
  return label ? `, label ${label}` : '';
}

/** Java's Redisson stores no host or pid, only an id. So does an expirable permit. */
function who({ host, pid, id }: Owner): string {
  return host === null ? `id ${id}` : `host ${host}, pid ${pid}`;
}

function timeLeft(ttl: number): string {
  return ttl < 0 ? '-' : span(ttl);
}

/** Such as 28.4s, 5m12s, 3h4m or 6d23h. */
function span(millis: number): string {
  const seconds = Math.floor(millis / 1000);
  const [minutes, hours] = [Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  if (minutes < 1) return `${(Math.max(millis, 0) / 1000).toFixed(1)}s`;
  if (hours < 1) return `${minutes}m${seconds % 60}s`;
  return hours < 24 ? `${hours}h${minutes % 60}m` : `${Math.floor(hours / 24)}d${hours % 24}h`;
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
