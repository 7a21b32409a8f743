import { expect } from 'vitest';
import { sleep, staysPending, within } from '../support/index.js';
import { SHORT_LEASE as lease, redissonConfig } from './support/deployments.js';
import { DIRECTIONS, fleetTest, inBackground, woken } from './support/fleet.js';
import { startJvm } from './support/jvm.js';
import { KINDS, LOCK_KINDS, PRIMITIVES, rivalOf } from './support/primitives.js';

const SLACK = 2000;

const RENEWED = { Node: KINDS.filter((kind) => kind !== 'semaphore'), Java: LOCK_KINDS };

// A plain semaphore's permit has no lease, and Java cannot read the record of `withPermit`'s.
const EXPIRING = [...LOCK_KINDS, 'expirable semaphore'];

/** Each starts a process that holds the targets, and gives a way to kill it. */
const VICTIMS = {
  async Node({ start, deployment: { address } }, targets) {
    const child = start.child(new URL('support/holder.ts', import.meta.url), {
      args: [JSON.stringify({ address, lease, targets })],
    });
    await child.next();
    return child;
  },
  async Java({ start, deployment: { urls } }, targets) {
    const jvm = start.own(startJvm(), (jvm) => jvm.kill());
    const java = await jvm.connect(redissonConfig(urls, lease));
    for (const { kind, name } of targets) await PRIMITIVES[kind].java(java, name, lease).acquire();
    return jvm;
  },
};

for (const [first, second] of DIRECTIONS) {
  for (const kind of RENEWED[first]) {
    fleetTest(`${kind}: ${first}'s watchdog keeps ${second} out for two leases`, async (fleet) => {
      await fleet.prepare(kind);
      const held = await fleet.party(first, kind, { lease }).acquire();
      const rival = fleet.party(second, rivalOf(kind));
      const waiting = inBackground(rival.acquire());
      expect(await staysPending(waiting, 2 * lease)).toBe(true);
      expect(held.signal?.aborted).not.toBe(true);
      await held.release();
      await woken(waiting);
    });
  }
}

for (const [first, second] of DIRECTIONS) {
  fleetTest(
    `every lease of a killed ${first} process ends, and ${second} takes over`,
    async (fleet) => {
      const targets = EXPIRING.map((kind) => ({ kind, name: `${fleet.name} ${kind}` }));
      for (const { kind, name } of targets) await fleet.prepare(kind, { name });
      const victim = await VICTIMS[first](fleet, targets);
      const served = [];
      const waiting = targets.map(async ({ kind, name }) => {
        await fleet.party(second, rivalOf(kind), { name }).acquire();
        served.push(kind);
      });
      await sleep(200);
      expect(served).toEqual([]);

      await victim.kill();
      await within(lease + SLACK, Promise.all(waiting)).catch(() => {});
      expect(served.sort()).toEqual([...EXPIRING].sort());
    },
    { alone: true },
  );
}

fleetTest("a killed Node process's leased permit reaches Java once a Node client looks", async (fleet) => {
  await fleet.prepare('semaphore');
  const victim = await VICTIMS.Node(fleet, [{ kind: 'leased semaphore', name: fleet.name }]);
  await fleet.expectWakeUp(fleet.party('Java', 'semaphore'), async () => {
    await victim.kill();
    await sleep(lease + 200);
    await fleet.node.getSemaphore(fleet.name).availablePermits();
  });
});
