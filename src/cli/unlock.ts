import { createInterface } from 'node:readline';
import type { Client, ListedLock } from '../index.js';
import type { Invocation } from './arguments.js';
import { CliError, EXIT } from './exit-codes.js';
import type { Output } from './output.js';
import { details, findLock } from './show.js';

const QUESTION =
  'The holder may still be working, and learns of this only at its next renewal. Unlock? [y/N]';

export async function unlock(client: Client, { name, flags }: Invocation, output: Output): Promise<number> {
  const lock = await findLock(client, name);
  if (!flags.yes) {
    output.note({ ...lock, question: QUESTION }, [...details(lock), QUESTION]);
    if (!/^y(es)?$/i.test(await readAnswer())) {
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

/** Empty when the input ends first, as it does under cron. */
async function readAnswer(): Promise<string> {
  try {
    for await (const line of createInterface({ input: process.stdin })) return line.trim();
    return '';
  } finally {
    process.stdin.destroy();
  }
}

function hasNewHolder(shown: ListedLock, current: ListedLock): boolean {
  return current.holders.some(({ id }) => !shown.holders.some((holder) => holder.id === id));
}
