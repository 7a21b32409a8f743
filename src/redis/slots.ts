export const SLOT_COUNT = 16384;

const CRC16 = Uint16Array.from({ length: 256 }, (_, byte) => {
  let crc = byte << 8;
  for (let bit = 0; bit < 8; bit++) crc = crc & 0x8000 ? (crc << 1) ^ 0x1021 : crc << 1;
  return crc;
});

/** Not ioredis's calculation, which differs from Redis's for keys such as `[{},{"id":1}]`. */
export function slotOf(key: string): number {
  const open = key.indexOf('{');
  const close = open < 0 ? -1 : key.indexOf('}', open);
  let hashed = close > open + 1 ? key.slice(open + 1, close) : key;
  if (Buffer.byteLength(hashed) > hashed.length) hashed = Buffer.from(hashed).toString('latin1');
  let crc = 0;
  for (let at = 0; at < hashed.length; at++) {
    crc = ((crc << 8) & 0xffff) ^ CRC16[(crc >> 8) ^ hashed.charCodeAt(at)]!;
  }
  return crc % SLOT_COUNT;
}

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
