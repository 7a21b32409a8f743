import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect } from 'vitest';
import { aborted, until, within } from '../support/index.js';
import { LONG_LEASE, SHORT_LEASE } from './support/deployments.js';
import { DIRECTIONS, fleetTest, inBackground } from './support/fleet.js';
import { PRIMITIVES, rivalOf } from './support/primitives.js';

const CLI = fileURLToPath(new URL('../../dist/cli.js', import.meta.url));

/** What `inspect` calls each kind. With nobody queued, a fair lock is stored like a plain one. */
const STORED_AS = {
  lock: 'lock',
  'fair lock': 'lock',
  'fenced lock': 'fenced',
  'write lock': 'write',
  'read lock': 'read',
};

const FORCE_UNLOCK = {
  Node: ({ node, name }) => node.forceUnlock(name),
  Java: ({ java, name }, kind) => PRIMITIVES[kind].javaObject(java, name).forceUnlock(),
};

async function cli({ deployment: { urls } }, ...args) {
  const where = ['--url', urls[0], ...(urls.length > 1 ? ['--cluster'] : [])];
  return (await promisify(execFile)(process.execPath, [CLI, ...where, ...args])).stdout;
}

async function holdTwiceInJava({ java, name }, kind) {
  const lock = PRIMITIVES[kind].javaObject(java, name);
  await lock.lock();
  await lock.lock();
  const id = (await lock.owner()) + (kind === 'write lock' ? ':write' : '');
  return { lock, holder: { host: null, pid: null, holdCount: 2, id } };
}

for (const [kind, storedAs] of Object.entries(STORED_AS)) {
  fleetTest(`${kind}: inspect and list show a Java holder`, async (fleet) => {
    const { node, name } = fleet;
    const { holder } = await holdTwiceInJava(fleet, kind);
    const expected = { kind: storedAs, holders: [holder], queue: [], waiters: [], ttl: expect.any(Number) };
    const inspection = await node.inspect(name);
    expect(inspection).toEqual(expected);
    expect(inspection.ttl).toBeGreaterThan(LONG_LEASE / 2);
    const listed = [];
    for await (const lock of node.list(`*${name}*`)) listed.push(lock);
    expect(listed).toEqual([{ name, ...expected }]);
  });

  fleetTest(`${kind}: Java sees a Node holder, and cannot release its hold`, async (fleet) => {
    const held = await fleet.party('Node', kind).acquire();
    const theirs = PRIMITIVES[kind].javaObject(fleet.java, fleet.name);
    expect([await theirs.isLocked(), await theirs.getHoldCount()]).toEqual([true, 0]);
    expect(await theirs.remainTimeToLive()).toBeGreaterThan(LONG_LEASE / 2);
    await expect(theirs.unlock()).rejects.toThrow('IllegalMonitorStateException');
    expect(await theirs.isLocked()).toBe(true);
    await held.release();
    expect(await theirs.isLocked()).toBe(false);
  });

  for (const [breaker, holder] of DIRECTIONS) {
    fleetTest(
      `${kind}: ${breaker}'s forceUnlock breaks a ${holder} hold and wakes ${holder}`,
      async (fleet) => {
        await fleet.party(holder, kind).acquire();
        await fleet.expectWakeUp(fleet.party(holder, rivalOf(kind)), async () =>
          expect(await FORCE_UNLOCK[breaker](fleet, kind)).toBe(true),
        );
      },
    );
  }

  fleetTest(
    `${kind}: a Node holder learns of Java's forceUnlock, and spares its successor`,
    async (fleet) => {
      const held = await fleet.party('Node', kind, { lease: SHORT_LEASE }).acquire();
      await FORCE_UNLOCK.Java(fleet, kind);
      const successor = await fleet.party('Java', rivalOf(kind)).tryAcquire();
      expect(await within(2 * SHORT_LEASE, aborted(held.signal))).toMatchObject({ code: 'LOCK_LOST' });
      await held.release().catch((error) => expect(error.code).toBe('LOCK_LOST'));
      expect(await fleet.redis.pttl(fleet.name)).toBeGreaterThan(LONG_LEASE / 2);
      await successor.release();
    },
  );
}

fleetTest('inspect shows a mixed fair queue in order', async (fleet) => {
  const { node, java, name } = fleet;
  await holdTwiceInJava(fleet, 'fair lock');
  const waiter = java.open('FairLock', name);
  const id = await waiter.owner();
  const queued = (length) => until(async () => (await node.inspect(name)).queue.length === length);
  inBackground(waiter.lock());
  await queued(1);
  inBackground(fleet.party('Node', 'fair lock').acquire());
  await queued(2);
  expect(await node.inspect(name)).toMatchObject({
    kind: 'fair',
    queue: [{ host: null, pid: null, id }, { pid: process.pid }],
  });
});

for (const kind of Object.keys(STORED_AS)) {
  fleetTest(
    `${kind}: the command line lists, inspects and unlocks a Java holder`,
    async (fleet) => {
      const { lock, holder } = await holdTwiceInJava(fleet, kind);
      const [table, json] = await Promise.all([
        cli(fleet, 'list', fleet.name),
        cli(fleet, 'inspect', fleet.name, '--json'),
      ]);
      expect(table).toContain(holder.id);
      expect(JSON.parse(json).holders).toEqual([holder]);

      const rival = fleet.party('Java', rivalOf(kind));
      await fleet.expectWakeUp(rival, () => cli(fleet, 'unlock', fleet.name, '--yes'));
      expect(await lock.isHeldByCurrentThread()).toBe(false);
    },
    { alone: true },
  );
}

fleetTest("the command line's run waits for a Java holder", async (fleet) => {
  const held = await fleet.party('Java', 'lock').acquire();
  const running = cli(fleet, 'run', fleet.name, '--wait', '20s', '--', 'echo', 'ran');
  await fleet.asleep(running);
  await held.release();
  expect(await within(4000, running)).toBe('ran\n');
});
