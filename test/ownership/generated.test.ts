// Programs made of ordinary statements, in which it is known of each nested call whether the holder awaits it.
import fc from 'fast-check';
import { expect } from 'vitest';
import { test, times } from '../support/index.js';
import { io, noop, timer } from './scenes.js';

/** `call` is the nested call that this code makes. With `mayForget`, it also starts code and moves on. */
function expression(depth: number, call: string, mayForget: boolean): fc.Arbitrary<string> {
  const leaf = fc.constantFrom('io(1)', 'io(4)', 'timer(2)', 'query(2)', 'ready', call, call, call);
  if (depth < 0) return leaf;
  const [inner, fn] = [expression(depth - 1, call, mayForget), asyncFunction(depth - 1, call, mayForget)];
  return fc.oneof(
    leaf,
    fn.map((code) => `(${code})()`),
    fn.map((code) => `io(1).then(${code})`),
    inner.map((code) => `io(1).then(() => ${code})`),
    fc.array(inner, { minLength: 1, maxLength: 3 }).map((members) => `Promise.all([${members}])`),
  );
}

function asyncFunction(depth: number, call: string, mayForget: boolean): fc.Arbitrary<string> {
  const value = expression(depth, call, mayForget);
  const statements = [
    fc.constant('await null;'),
    value.map((code) => `await ${code};`),
    // What a function forgets as it begins cannot be told from its own await, if it is awaited late.
    expression(depth, call, false).map((code) => `{ const p = ${code}; await io(2); await p; }`),
  ];
  if (mayForget) {
    const forgotten = expression(depth, 'audit()', false);
    statements.push(forgotten.map((code) => `void ${code};`));
    statements.push(forgotten.map((code) => `(async () => { await ${code}; })().catch(noop);`));
  }
  return fc
    .tuple(fc.array(fc.oneof(...statements), { minLength: 1, maxLength: 3 }), fc.option(value, { freq: 2 }))
    .map(([body, result]) => `async () => { ${body.join(' ')} ${result ? `return ${result};` : ''} }`);
}

const ready = Promise.resolve();
const query = (ms) => ({ then: (resolve, reject) => io(ms).then(resolve, reject) });

test('in generated programs, every awaited call enters and no other does', async ({ client, name }) => {
  const programs = fc.sample(asyncFunction(1, 'nested()', true), { seed: 1, numRuns: 300 });
  const counts = { nested: 0, audits: 0 };
  async function faultOf(program: string, index: number) {
    const lock = client.getLock(`${name}-${index}`);
    let [holding, fault] = [true, ''];
    const intrude = () => void (holding && (fault = 'a forgotten call entered'));
    const audit = async () => void (counts.audits++, await lock.withLock(intrude).catch(noop));
    const nested = async () => void (counts.nested++, await lock.withLock({ waitTime: '10s' }, noop));
    const scope = { timer, io, query, ready, noop, audit, nested };
    const run = new Function(...Object.keys(scope), `return ${program}`)(...Object.values(scope));
    await lock
      .withLock(async () => (await run(), await timer(8), (holding = false)))
      .catch((error) => (fault = error.name));
    return fault && `${fault}: ${program}`;
  }
  const faults = await times(programs.length, (index) => faultOf(programs[index], index));
  expect(faults.filter(Boolean)).toEqual([]);
  expect(Math.min(counts.nested, counts.audits)).toBeGreaterThan(100);
});
