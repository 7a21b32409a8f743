// The commands that take something away, after asking.
import { createInterface } from 'node:readline';
import type { Client, ListedObject } from '../index.js';
import type { Invocation } from './arguments.js';
import { CliError, EXIT } from './exit-codes.js';
import type { Output } from './output.js';
import { findObject } from './show.js';
import { details } from './views.js';

const UNLOCK_QUESTION =
  'The holder may still be working. If it can reach Redis it learns of this within 2 s, ' +
  'but the next holder starts at once. Unlock? [y/N]';
const CLEAR_QUESTION = 'The job may then run again, also for a tick that has run. Clear? [y/N]';

export async function unlock(client: Client, { name, flags }: Invocation, output: Output): Promise<number> {
  const lock = await findLock(client, name);
  if (!flags.yes) {
    if (!(await confirm(lock, UNLOCK_QUESTION, output))) {
      throw new CliError('NOT_CONFIRMED', 'Left locked. To unlock, answer y or pass --yes.');
    }
    // The answer may have taken minutes, and was about the holders that were shown.
    if (hasNewHolder(lock, await findLock(client, name))) {
      throw new CliError('NOT_CONFIRMED', 'Left locked: it has a new holder since the question.');
    }
  }
  if (!(await client.forceUnlock(name))) throw new CliError('NOT_LOCKED', `"${name}" has no holder now.`);
  output.result({ ...lock, unlocked: true }, [...(flags.yes ? details(lock) : []), 'Unlocked.']);
  return EXIT.OK;
}

export async function clear(client: Client, { name, flags }: Invocation, output: Output): Promise<number> {
  const noRecord = new CliError('NO_RECORD', `No run of "${name}" is on record.`);
  const description = await client.inspect(name);
  if (!description || !('lastRun' in description)) throw noRecord;
  const run = { name, ...description };
  if (!flags.yes) {
    const askedAt = performance.now();
    if (!(await confirm(run, CLEAR_QUESTION, output))) {
      throw new CliError('NOT_CONFIRMED', 'Left as it is. To clear it, answer y or pass --yes.');
    }
    const waited = performance.now() - askedAt;
    const current = await client.inspect(name);
    if (current && 'lastRun' in current && current.lastRun!.startedAgo < waited) {
      throw new CliError('NOT_CONFIRMED', 'Left as it is: a new run has started since the question.');
    }
  }
  if (!(await client.clearRun(name))) throw noRecord;
  output.result({ ...run, cleared: true }, [...(flags.yes ? details(run) : []), 'Cleared.']);
  return EXIT.OK;
}

async function findLock(client: Client, name: string): Promise<ListedObject> {
  const object = await findObject(client, name);
  if (object.kind === 'once') {
    throw new CliError('NOT_LOCKED', `"${name}" is not locked. To forget its last run, use latchwork clear.`);
  }
  if (object.kind === 'semaphore' || object.kind === 'latch' || object.kind === 'limiter') {
    throw new CliError('KEY_CONFLICT', `"${name}" is a ${object.kind}, not a lock, and was left untouched.`);
  }
  return object;
}

async function confirm(object: ListedObject, question: string, output: Output): Promise<boolean> {
  output.note({ ...object, question }, [...details(object), question]);
  return /^y(es)?$/i.test(await readAnswer());
}

/** Empty when the input ends first, as it does under cron. */
async function readAnswer(): Promise<string> {
  try {
    for await (const line of createInterface({ input: process.stdin })) return line.trim();
    return '';
  } finally {
    process.stdin.destroy();
  }
}

function hasNewHolder(shown: ListedObject, current: ListedObject): boolean {
  return current.holders.some(({ id }) => !shown.holders.some((holder) => holder.id === id));
}
