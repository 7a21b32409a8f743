// The error for a wait that ran out.
import { LockTimeoutError, quote } from '../errors.js';
import { noop } from '../util/noop.js';
import { clearTimeout, setTimeout } from '../util/time.js';

/** How much longer than `waitTime` a call may take, to learn who kept it out. */
const LOOKUP_TIME = 50;
/** Callers that time out on one name within this long share one look-up. */
const SHARING_TIME = 200;
export const HOLDERS_NAMED = 3;

interface NamedHolder {
  readonly id: string;
  readonly host: string | null;
  readonly pid: number | null;
  readonly label?: string | null;
  readonly heldFor?: number;
}

/** It reports the holders of each name as it learns of them, and again when it knows more: time may run out. */
export type HolderLookup = (report: (name: string, holders: NamedHolder[]) => void) => Promise<unknown>;

interface Busy {
  readonly id: string;
  readonly name: string;
}

const lookups = new Map<string, Promise<string>>();

/** Await it, and then make the error: V8 adds the frames of awaiting callers only inside a promise callback. */
export function nameHolders(target: Busy, lookUp: HolderLookup): Promise<string> {
  const { id } = target;
  let text = lookups.get(id);
  if (text) return text;
  const found = new Map<string, NamedHolder[]>();
  text = new Promise<void>((resolve) => {
    const timer = setTimeout(resolve, LOOKUP_TIME);
    void lookUp((name, holders) => found.set(name, holders))
      .catch(noop)
      .then(() => {
        clearTimeout(timer);
        resolve();
      });
  }).then(() => describeAll(target, found));
  lookups.set(id, text);
  setTimeout(() => lookups.delete(id), SHARING_TIME).unref();
  return text;
}

export async function timeoutError(
  target: Busy,
  waitTime: number,
  lookUp: HolderLookup,
): Promise<LockTimeoutError> {
  const holders = await nameHolders(target, lookUp);
  return new LockTimeoutError(target.name, waitTime, undefined, holders);
}

function describeAll(target: Busy, found: Map<string, NamedHolder[]>): string {
  const held = [...found].filter(([, holders]) => holders.length > 0).slice(0, HOLDERS_NAMED);
  const sentences = held.map(([name, holders]) => {
    const named = holders.slice(0, HOLDERS_NAMED).map(describe);
    if (holders.length > named.length) named.push(`${holders.length - named.length} more`);
    return `${name === target.name ? 'It' : quote(name)} is held by ${named.join(' and ')}.`;
  });
  return sentences.join(' ');
}

function describe({ id, host, pid, label, heldFor }: NamedHolder): string {
  if (host === null) return quote(id);
  const since = heldFor === undefined ? '' : ` (for ${heldFor} ms)`;
  return `${label ? `${quote(label)} in ` : ''}process ${pid} on ${quote(host)}${since}`;
}
