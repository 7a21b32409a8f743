import { expect } from 'vitest';
import { until } from '../support/index.js';
import { LONG_LEASE, redissonConfig } from './support/deployments.js';
import { DIRECTIONS, fleetTest } from './support/fleet.js';
import { KINDS, PRIMITIVES, membersOf, rivalOf } from './support/primitives.js';

for (const [first, second] of DIRECTIONS) {
  for (const kind of KINDS) {
    fleetTest(`${kind}: ${first} holds, ${second} is refused, and the release wakes it`, async (fleet) => {
      await fleet.prepare(kind);
      const [holder, rival] = [fleet.party(first, kind), fleet.party(second, rivalOf(kind))];
      const held = await holder.acquire();
      expect(await rival.tryAcquire()).toBeNull();

      const taken = await fleet.expectWakeUp(rival, () => held.release());
      expect(await holder.tryAcquire()).toBeNull();
      await taken.release();
      expect(await holder.tryAcquire()).not.toBeNull();
    });

    for (const [shape, decorate] of [
      ['a hash tag', (name) => `{tenant}:${name}`],
      ['spaces and Unicode', (name) => `größe 锁 🔒:${name}`],
    ]) {
      fleetTest(`${kind}: ${first} wakes ${second} on a name with ${shape}`, async (fleet) => {
        const name = decorate(fleet.name);
        await fleet.prepare(kind, { name });
        const held = await fleet.party(first, kind, { name }).acquire();
        await fleet.expectWakeUp(fleet.party(second, rivalOf(kind), { name }), () => held.release());
      });
    }

    fleetTest(`${kind}: ${first} wakes ${second} where Java's name includes our keyPrefix`, async (fleet) => {
      const name = `app:${fleet.name}`;
      const party = (side, kind) =>
        side === 'Java'
          ? fleet.party(side, kind, { name })
          : PRIMITIVES[kind].node(fleet.connect({ keyPrefix: 'app:' }), fleet.name);
      await fleet.prepare(kind, { name });
      const held = await party(first, kind).acquire();
      await fleet.expectWakeUp(party(second, rivalOf(kind)), () => held.release());
    });
  }

  fleetTest(`multi-lock: ${second} gets no member while ${first} holds one of them`, async (fleet) => {
    const [free, taken] = membersOf(fleet.name);
    const held = await fleet.party(first, 'lock', { name: taken }).acquire();
    const multi = fleet.party(second, 'multi-lock');
    expect(await multi.tryAcquire()).toBeNull();
    await until(async () => (await fleet.redis.exists(free)) === 0);

    await fleet.expectWakeUp(multi, () => held.release());
    for (const name of [free, taken])
      expect(await fleet.party(first, 'lock', { name }).tryAcquire()).toBeNull();
  });
}

fleetTest(
  'Node wakes a Java client that has sharded pub/sub turned off',
  async (fleet) => {
    const config = redissonConfig(fleet.deployment.urls, LONG_LEASE, { shardedSubscriptionMode: 'OFF' });
    const java = await fleet.jvm.connect(config);
    for (const [index, kind] of KINDS.entries()) {
      const name = `${fleet.name}-${index}-`;
      await fleet.prepare(kind, { name });
      const held = await fleet.party('Node', kind, { name }).acquire();
      const rival = PRIMITIVES[rivalOf(kind)].java(java, name, LONG_LEASE);
      await (await fleet.expectWakeUp(rival, () => held.release(), name)).release();
    }
  },
  { on: ['Cluster'] },
);
