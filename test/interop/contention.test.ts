import { expect, vi } from 'vitest';
import { fleetTest, inBackground } from './support/fleet.js';
import { KINDS, PRIMITIVES, SEMAPHORE_KINDS } from './support/primitives.js';

const GROUPS = ['node1', 'node2', 'java'];
const ROLL_CALLS = 4;
const LEAST_VISITS = 300;

/**
 * Runs two Node processes and a JVM, each with a contender for each of `kinds`, until all have been served
 * several times while the others kept trying. Gives every visit.
 */
async function contend(fleet, kinds, { pause = 0 } = {}) {
  const { name, redis, start, java, deployment } = fleet;
  const keys = Object.fromEntries(
    ['counter', 'inside', 'served', 'stop'].map((key) => [key, `${name}:${key}`]),
  );
  const groups = GROUPS.map((group) =>
    kinds.map((kind, index) => ({ id: `${group}-${index}`, kind, keys, reads: kind === 'read lock', pause })),
  );
  const everyone = groups.flat();
  await redis.set(keys.counter, 0);
  start.own(keys.stop, (stop) => redis.set(stop, 1));

  const inJava = (contenders) =>
    Promise.all(
      contenders.map((contender) => PRIMITIVES[contender.kind].javaObject(java, name).contend(contender)),
    );
  const inNode = (contenders) =>
    start
      .child(new URL('support/contender.ts', import.meta.url), {
        args: [JSON.stringify({ address: deployment.address, name, contenders })],
      })
      .next();
  const finished = inBackground(
    Promise.all(groups.map((group, at) => (GROUPS[at] === 'java' ? inJava : inNode)(group))),
  );

  async function callRoll() {
    const served = async () => (await redis.smembers(keys.served)).sort();
    await redis.del(keys.served);
    const ids = everyone.map(({ id }) => id).sort();
    await vi.waitFor(async () => expect(await served()).toEqual(ids), 15_000);
  }
  for (let call = 0; call < ROLL_CALLS; call++) await Promise.race([callRoll(), finished]);
  const enough = Number(await redis.get(keys.counter)) + LEAST_VISITS;
  await vi.waitFor(async () => expect(Number(await redis.get(keys.counter))).toBeGreaterThan(enough), 15_000);
  await redis.set(keys.stop, 1);

  const visits = (await finished)
    .flat()
    .flatMap((own, index) => own.map((visit) => ({ ...everyone[index], ...visit })));
  // Redisson logs a message that it cannot decode, and a renewal that fails.
  expect(fleet.jvm.log()).toBe('');
  return visits;
}

function expectNoLostUpdate(visits) {
  expect(visits.filter(({ others }) => others > 0)).toEqual([]);
  const counts = visits.filter(({ reads }) => !reads).map(({ count }) => count);
  expect(counts.sort((a, b) => a - b)).toEqual([...counts.keys()]);
}

const contentionTest = (title, run) => fleetTest(title, run, { alone: true });

for (const kind of KINDS.filter((kind) => kind !== 'read lock' && kind !== 'fenced lock')) {
  contentionTest(`${kind}: mixed contenders lose no update, and none is shut out`, async (fleet) => {
    await fleet.prepare(kind);
    expectNoLostUpdate(await contend(fleet, [kind, kind, kind]));
  });
}

contentionTest('fenced lock: tokens rise from each mixed contender to the next', async (fleet) => {
  const visits = await contend(fleet, Array(3).fill('fenced lock'));
  expectNoLostUpdate(visits);
  const tokens = visits.sort((a, b) => a.count - b.count).map(({ token }) => token);
  expect(tokens.every(Number.isSafeInteger)).toBe(true);
  expect(tokens.filter((token, index) => token <= tokens[index - 1])).toEqual([]);
});

contentionTest('read-write lock: no reader or writer meets a writer, and none is shut out', async (fleet) => {
  // Neither side's readers give way to the other's writers, so they have to leave gaps.
  expectNoLostUpdate(await contend(fleet, ['read lock', 'read lock', 'write lock'], { pause: 3 }));
});

for (const kind of SEMAPHORE_KINDS) {
  contentionTest(`${kind}: mixed contenders neither make nor lose a permit`, async (fleet) => {
    await fleet.prepare(kind, { permits: 3 });
    const visits = await contend(fleet, [kind, kind, kind]);
    expect(Math.max(...visits.map(({ others }) => others + 1))).toBe(3);
    expect(await PRIMITIVES[kind].javaObject(fleet.java, fleet.name).availablePermits()).toBe(3);
  });
}
