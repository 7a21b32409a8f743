import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { writeKeys, writeRuns } from '../../src/redis/scripts/encoder.js';
import { slotOf } from '../../src/redis/slots.js';

const [acquire, release] = [{ name: 'acquire' }, { name: 'release' }];
const call = (operation, keys: string[], args: string[] = []) => ({
  operation,
  keys,
  args,
  slot: slotOf(keys[0]),
});

function written(write: (words: string[]) => void) {
  const words = ['evalsha', 'sha'];
  write(words);
  return words.slice(2);
}

/** Reads runs as batch.lua does. */
function readRuns(words: string[]) {
  const calls = [];
  while (words.length > 0) {
    const [name, keyCount, callCount, shape] = words.shift().split(' ');
    const shared = [...shape].map((mark) => (mark === '=' ? words.shift() : undefined));
    for (let count = 0; count < Number(callCount); count++) {
      calls.push({ name, keyCount: Number(keyCount), args: shared.map((arg) => arg ?? words.shift()) });
    }
  }
  return calls;
}

describe('keys', () => {
  test('are counted, and keep their order', () => {
    const calls = [call(acquire, ['a', 'side:{a}']), call(release, ['b'])];
    expect(written((words) => writeKeys(words, calls, false))).toEqual(['3', 'a', 'side:{a}', 'b']);
  });

  test.each(['a}b', 'a{b', 'a{}b'])('beside %s are moved to its slot, only where slots matter', (name) => {
    const calls = [call(acquire, [name, `side:${name}`])];
    const [, key, sideKey] = written((words) => writeKeys(words, calls, true));
    expect([key, slotOf(sideKey)]).toEqual([name, slotOf(name)]);
    expect(written((words) => writeKeys(words, calls, false))).toEqual(['2', name, `side:${name}`]);
  });
});

describe('arguments', () => {
  test('that a run shares are sent once', () => {
    const calls = [call(acquire, ['a'], ['me', '30']), call(acquire, ['b'], ['you', '30'])];
    expect(written((words) => writeRuns(words, calls))).toEqual(['acquire 1 2 *=', '30', 'me', 'you']);
  });

  test('start a new run with another operation, or another number of keys or arguments', () => {
    const calls = [
      call(acquire, ['a']),
      call(release, ['a']),
      call(release, ['a', 'b']),
      call(release, ['a', 'b'], ['x']),
    ];
    expect(written((words) => writeRuns(words, calls))).toEqual([
      'acquire 1 1 ',
      'release 1 1 ',
      'release 2 1 ',
      'release 2 1 =',
      'x',
    ]);
  });

  test('reach their own call, whatever they hold', () => {
    const word = fc.constantFrom('', '=', '*', 'acquire 1 1 =', 'é');
    const anyCall = fc
      .tuple(
        fc.constantFrom(acquire, release),
        fc.array(word, { minLength: 1, maxLength: 2 }),
        fc.array(word, { maxLength: 2 }),
      )
      .map((parts) => call(...parts));
    fc.assert(
      fc.property(fc.array(anyCall, { maxLength: 64, size: 'max' }), (calls) => {
        expect(readRuns(written((words) => writeRuns(words, calls)))).toEqual(
          calls.map(({ operation, keys, args }) => ({ name: operation.name, keyCount: keys.length, args })),
        );
      }),
    );
  });
});
