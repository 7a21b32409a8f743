import assert from 'node:assert/strict';
import * as one from 'latchwork';
import * as other from 'latchwork-copy';

assert.notEqual(one.Client, other.Client);
const errors = Object.keys(one).filter((name) => name.endsWith('Error') && name !== 'LatchworkError');
assert(errors.includes('LockTimeoutError'));
for (const name of errors) {
  const error = new one[name]('a');
  assert(error instanceof other.LatchworkError);
  assert.deepEqual(
    errors.filter((each) => error instanceof other[each]),
    [name],
  );
}
class Subclass extends other.LockTimeoutError {}
assert(new Subclass('a') instanceof one.LockTimeoutError);
assert(!(new one.LockTimeoutError('a') instanceof Subclass));
for (const value of [null, 'text', { code: 'LOCK_TIMEOUT' }])
  assert(!(value instanceof one.LockTimeoutError));

const [first, second] = [one, other].map((copy) => copy.createClient({ redis: process.env.REDIS_URL }));
const expectHold = (hold) => [one, other].forEach((copy) => assert.equal(copy.currentHold(), hold));
await first.getLock('outer').withLock(async (outer) => {
  await second.getLock('inner').withLock(async (inner) => {
    await second.inspect('inner');
    expectHold(inner);
  });
  expectHold(outer);
});
expectHold(undefined);
console.log('ok');
