// Writes the command that batch.lua reads.
import { scatters, tagOfSlot } from '../slots.js';

interface Encodable {
  readonly operation: { readonly name: string };
  readonly keys: readonly string[];
  readonly args: readonly string[];
  readonly slot: number;
}

/** Appends the number of keys, and the keys. A side key that would hash elsewhere gets a tag for its call's slot. */
export function writeKeys(
  words: string[],
  calls: readonly Encodable[],
  bySlot: boolean,
  routingKey?: string,
): void {
  const start = words.push('');
  if (routingKey !== undefined) words.push(routingKey);
  for (const { keys, slot } of calls) {
    const tag = bySlot && scatters(keys[0]!) ? tagOfSlot(slot) : '';
    words.push(keys[0]!);
    for (let at = 1; at < keys.length; at++) words.push(tag + keys[at]!);
  }
  words[start - 1] = String(words.length - start);
}

/**
 * Appends the arguments, in runs of consecutive calls to one operation. What is equal throughout a run is sent
 * once, since Redis spends as much on receiving an argument as on running a command.
 */
export function writeRuns(words: string[], calls: readonly Encodable[]): void {
  for (let from = 0, to = 1; from < calls.length; from = to++) {
    while (to < calls.length && isAlike(calls[from]!, calls[to]!)) to++;
    writeRun(words, calls, from, to);
  }
}

function isAlike(a: Encodable, b: Encodable): boolean {
  return a.operation === b.operation && a.keys.length === b.keys.length && a.args.length === b.args.length;
}

function writeRun(words: string[], calls: readonly Encodable[], from: number, to: number): void {
  const { operation, keys, args } = calls[from]!;
  const header = words.push('') - 1;
  const own: number[] = [];
  let shape = '';
  for (let column = 0; column < args.length; column++) {
    let at = from + 1;
    while (at < to && calls[at]!.args[column] === args[column]) at++;
    if (at === to) words.push(args[column]!);
    else own.push(column);
    shape += at === to ? '=' : '*';
  }
  words[header] = `${operation.name} ${keys.length} ${to - from} ${shape}`;
  for (let at = from; at < to; at++) for (const column of own) words.push(calls[at]!.args[column]!);
}
