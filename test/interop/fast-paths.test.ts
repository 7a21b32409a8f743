// Batched scripts, local turns and side keys are ours alone, and Java must not notice them.
import { expect } from 'vitest';
import { sleep, times, until, within } from '../support/index.js';
import { SHORT_LEASE } from './support/deployments.js';
import { fleetTest, inBackground, woken } from './support/fleet.js';
import { KINDS, PRIMITIVES, rivalOf } from './support/primitives.js';

const BATCH = 40;
const isJavas = (index) => index % 4 === 0;
const alone = { alone: true };

for (const kind of KINDS.filter((kind) => !kind.startsWith('non-reentrant'))) {
  fleetTest(
    `${kind}: a batch passes over Java's holds, and its releases wake each Java waiter`,
    async (fleet) => {
      const names = Array.from({ length: BATCH }, (_, index) => `${fleet.name}-${index}-`);
      const inJava = (name) => fleet.party('Java', rivalOf(kind), { name });
      await Promise.all(names.map((name) => fleet.prepare(kind, { name })));
      const theirs = await Promise.all(
        names.filter((_, at) => isJavas(at)).map((name) => inJava(name).acquire()),
      );

      const ours = await Promise.all(
        names.map((name) => PRIMITIVES[kind].node(fleet.node, name).tryAcquire()),
      );
      expect(ours.map((grant) => grant === null)).toEqual(names.map((_, index) => isJavas(index)));

      const waiters = names
        .filter((_, index) => isJavas(index - 1))
        .map((name) => [inJava(name).acquire(), name]);
      await Promise.all(waiters.map(([waiting, name]) => fleet.asleep(waiting, name)));
      await Promise.all(ours.map((grant) => grant?.release()));
      theirs.push(...(await woken(Promise.all(waiters.map(([waiting]) => waiting)))));
      // Redisson throws on releasing what it no longer holds.
      await Promise.all(theirs.map((grant) => grant.release()));
    },
    alone,
  );
}

fleetTest(
  'flows that pass a lock among themselves let Java in, and stay out while it holds',
  async (fleet) => {
    const lock = fleet.node.getLock(fleet.name);
    let visits = 0;
    let running = true;
    fleet.start.own(null, () => (running = false));
    const flows = inBackground(
      times(16, async () => {
        while (running) await lock.withLock(() => new Promise((done) => setImmediate(() => done(visits++))));
      }),
    );

    const java = fleet.party('Java', 'lock');
    for (let round = 0; round < 10; round++) {
      const resumedAt = visits;
      await until(() => visits > resumedAt + 100);
      const grant = await within(3000, java.acquire());
      const before = visits;
      await sleep(30);
      expect(visits).toBe(before);
      await grant.release();
    }
    running = false;
    await flows;
    expect(await java.tryAcquire()).not.toBeNull();
  },
  alone,
);

fleetTest("one renewal round keeps our holds, and leaves a Java successor's lease alone", async (fleet) => {
  const client = fleet.connect({ watchdogTimeout: SHORT_LEASE });
  const nameOf = (index) => `${fleet.name}-${index}`;
  const holds = await times(BATCH, (index) => client.getLock(nameOf(index)).lock());
  const successor = fleet.java.open('Lock', nameOf(0));
  await successor.forceUnlock();
  await successor.lock(SHORT_LEASE, 'MILLISECONDS');
  await sleep(1.5 * SHORT_LEASE);
  const locked = await times(BATCH, (index) => fleet.java.open('Lock', nameOf(index)).isLocked());
  expect(locked).toEqual(holds.map((_, index) => index > 0));
  expect(holds.map(({ signal }) => !signal.aborted)).toEqual(locked);
});

for (const kind of KINDS) {
  fleetTest(`${kind}: what a closed Node waiter leaves behind does not delay Java`, async (fleet) => {
    await fleet.prepare(kind);
    const held = await fleet.party('Java', rivalOf(kind)).acquire();
    const waiting = PRIMITIVES[kind].node(fleet.node, fleet.name).acquire();
    await fleet.asleep(waiting);
    await fleet.node.close();
    await expect(waiting).rejects.toMatchObject({ code: 'CLIENT_CLOSED' });
    await held.release();
    expect(await fleet.party('Java', kind).tryAcquire()).not.toBeNull();
  });
}
