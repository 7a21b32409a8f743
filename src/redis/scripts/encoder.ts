// Writes a batch as one command: first the words that batch.lua reads, then those words in Redis's protocol.
import { createHash } from 'node:crypto';
import { Command } from 'ioredis';
import { scatters, tagOfSlot } from '../slots.js';
import type { Program } from './script.js';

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

const PREFIXES = Array.from({ length: 256 }, (_, length) => `\r\n$${length}\r\n`);

function encode(words: readonly string[], ascii: boolean): string {
  let text = `*${words.length}`;
  for (const word of words) {
    const length = ascii ? word.length : Buffer.byteLength(word);
    text += (PREFIXES[length] ?? `\r\n$${length}\r\n`) + word;
  }
  return `${text}\r\n`;
}

/** A command of many words. ioredis measures and copies each several times, which costs more than the locks. */
export function longCommand(words: readonly string[]): Command {
  const guess = encode(words, true);
  const text = Buffer.byteLength(guess) === guess.length ? guess : encode(words, false);
  // Not a subclass, which could not even be defined where a test has mocked ioredis.
  const command = new Command(words[0]!, [], { replyEncoding: 'utf8' });
  command.toWritable = () => text;
  return command;
}

/**
 * The programs that one connection has loaded. Through a proxy that keeps the socket open, NOSCRIPT is the first
 * sign of a restart, and another client that loads the same text would hide it. So the text names the server's run.
 */
export class LoadedPrograms {
  private readonly hashes = new Map<Program, string>();
  private wereLost = false;

  hashOf(program: Program): string | undefined {
    return this.hashes.get(program);
  }

  /** Gives the text to send. */
  load(program: Program, runId = ''): string {
    // After NOSCRIPT `runId` may be the old server's, whose text other clients must go on missing.
    const source = `${program.source}\n-- ${runId}${this.wereLost ? ' again' : ''}`;
    this.hashes.set(program, createHash('sha1').update(source).digest('hex'));
    return source;
  }

  forget(): void {
    this.hashes.clear();
    this.wereLost = true;
  }
}
