import calculateSlot from 'cluster-key-slot';

export const SLOT_COUNT = 16384;
export const slotOf: (key: string) => number = calculateSlot;

const tags: string[] = [];
let nextCandidate = 0;

/** `{n}`, with the smallest whole number that hashes to `slot`. */
export function tagOfSlot(slot: number): string {
  if (tags.length === 0) tags.length = SLOT_COUNT;
  while (tags[slot] === undefined) {
    const candidate = String(nextCandidate++);
    tags[slotOf(candidate)] ??= `{${candidate}}`;
  }
  return tags[slot];
}

/** Whether stray braces in `key` send Redisson's side keys for it to other slots. */
export function scatters(key: string): boolean {
  const open = key.indexOf('{');
  return open < 0 ? key.includes('}') : key.indexOf('}', open) <= open + 1;
}
