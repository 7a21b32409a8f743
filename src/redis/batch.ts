// Writes the command that batch.lua reads.
import type { Call } from './call.js';
import { scatters, tagOfSlot } from './slots.js';

/** Appends the number of keys, and the keys. */
export function writeKeys(words: string[], calls: readonly Call[], slotBound: boolean): void {
  const start = words.push('');
  for (const { keys, slot } of calls) {
    const home = slotBound && scatters(keys[0]!) ? tagOfSlot(slot) : '';
    words.push(keys[0]!);
    for (let at = 1; at < keys.length; at++) words.push(home + keys[at]!);
  }
  words[start - 1] = String(words.length - start);
}

/** Redis spends as much on receiving an argument as on a command, so neighbours send their equal ones once. */
export function writeRuns(words: string[], calls: readonly Call[]): void {
  for (let from = 0, to = 1; from < calls.length; from = to++) {
    while (to < calls.length && isAlike(calls[from]!, calls[to]!)) to++;
    writeRun(words, calls, from, to);
  }
}

function isAlike(a: Call, b: Call): boolean {
  return a.operation === b.operation && a.keys.length === b.keys.length && a.args.length === b.args.length;
}

function writeRun(words: string[], calls: readonly Call[], from: number, to: number): void {
  const { operation, keys, args } = calls[from]!;
  const header = words.push('') - 1;
  const own: number[] = [];
  let shape = '';
  for (let place = 0; place < args.length; place++) {
    let at = from + 1;
    while (at < to && calls[at]!.args[place] === args[place]) at++;
    if (at === to) words.push(args[place]!);
    else own.push(place);
    shape += at === to ? '=' : '*';
  }
  words[header] = `${operation.name} ${keys.length} ${to - from} ${shape}`;
  for (let at = from; at < to; at++) for (const place of own) words.push(calls[at]!.args[place]!);
}
