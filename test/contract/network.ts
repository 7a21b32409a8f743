import { ClientClosedError, LockLostError, RedisUnavailableError } from 'latchwork';
import { describe, expect } from 'vitest';
import { aborted, sleep, staysPending, until, within } from '../support/helpers.js';
import { LEASE, PROMPTLY, SHORT_LEASE, type Suite, failureOf, promptly } from './stage.js';

export function replays({ test, kind }: Suite) {
  describe('a script that runs twice or late', () => {
    test('an acquisition whose reply is lost counts once', async ({ stage, b }) => {
      const { party, links } = await stage.proxied();
      const dropped = Promise.all(links((link) => link.dropReply(stage.script)));
      const hold = await within(2 * PROMPTLY, party.subject().lock());
      await dropped;
      if (!kind.ownerless) await stage.expectStoredCount(1);
      await stage.expectHeld(b);
      await hold.unlock();
      await stage.expectFree(b);
    });

    test('a release whose reply is lost counts once, and is no loss', async ({ stage, b }) => {
      const { party, links } = await stage.proxied();
      const hold = await party.subject().lock();
      const waiter = b.rival().lock();
      await stage.someoneWaits();
      await Promise.all([...links((link) => link.dropReply(stage.script)), hold.unlock()]);
      const successor = await promptly(waiter);
      await stage.expectHeld(party);
      await successor.unlock();
      expect(party.losses).toEqual([]);
    });

    test('a copy of an acquisition that lands after the release takes nothing', async ({ stage, b }) => {
      const { party, links } = await stage.proxied();
      const copies = links((link) => link.holdRequest(stage.script, { disconnect: true }));
      await party.subject().withLock(() => {});
      await stage.expectNothingLeft();
      for (const copy of copies) await copy.deliver();
      await stage.expectFree(b);
    });

    test("a copy of a release that lands late spares the same client's next hold", async ({ stage, b }) => {
      const { party, links } = await stage.proxied();
      const first = await party.subject().lock();
      await stage.expectHeld(b);
      const copies = links((link) => link.holdRequest(stage.script, { disconnect: true }));
      await first.unlock();
      const second = await party.subject().lock();
      for (const copy of copies) await copy.deliver();
      await stage.expectHeld(b);
      await second.unlock();
    });

    test('a grant that is on its way when the caller aborts is given back', async ({ stage, b }) => {
      const { party, links } = await stage.proxied();
      const controller = new AbortController();
      const requests = links((link) => link.holdRequest(stage.script));
      const call = failureOf(party.subject().lock({ signal: controller.signal }));
      await Promise.all(requests.map((request) => request.caught));
      controller.abort();
      expect(await promptly(call)).toBe(controller.signal.reason);
      for (const request of requests) await request.deliver();
      await sleep(100);
      await stage.expectFree(b);
      await stage.expectNothingLeft();
    });

    test('a grant that lands after it was given back takes nothing', async ({ stage, b }) => {
      const { party, links } = await stage.proxied();
      const controller = new AbortController();
      const copies = links((link) => link.holdRequest(stage.script, { disconnect: true }));
      const call = failureOf(party.subject().lock({ signal: controller.signal }));
      await Promise.any(copies.map((copy) => copy.caught));
      controller.abort();
      await call;
      await party.subject({}, `${stage.name}-reconnected`).withLock(() => sleep(200));
      for (const copy of copies) await copy.deliver();
      await stage.expectFree(b);
    });

    test('a grant that arrives past its lease is no grant', async ({ stage }) => {
      const { party, links } = await stage.proxied();
      links((link) => link.delay({ replies: 250 }));
      await expect(party.subject().lock({ leaseTime: 100 })).rejects.toThrow(RedisUnavailableError);
    });

    if (kind.ownerless) return;

    test('a re-entry and its release count once when their replies are lost', async ({ stage, b }) => {
      const { party, links } = await stage.proxied();
      const lock = party.subject();
      await lock.lock();
      await stage.expectStoredCount(1);
      links((link) => link.dropReply(stage.script));
      await lock.lock();
      await stage.expectStoredCount(2);
      links((link) => link.dropReply(stage.script));
      await lock.unlock();
      await stage.expectStoredCount(1);
      await stage.expectHeld(b);
      await lock.unlock();
      await stage.expectFree(b);
    });

    test('a forceUnlock that runs again spares the next holder', async ({ stage, a, b }) => {
      const { party, links } = await stage.proxied();
      await party.subject().forceUnlock();
      await a.subject().lock();
      await stage.expectStoredCount(1);
      const copies = links((link) => link.holdRequest(stage.script, { disconnect: true }));
      expect(await party.subject().forceUnlock()).toBe(true);
      const successor = await b.subject().lock();
      for (const copy of copies) await copy.deliver();
      await stage.expectHeld(party);
      await successor.unlock();
    });
  });
}

export function outages({ test, kind }: Suite) {
  describe('an outage', () => {
    for (const fault of ['cut', 'blackHole'] as const) {
      test(`${fault}: a limited wait ends as unavailable, not busy, and takes nothing`, async ({
        stage,
        b,
      }) => {
        const { party, links } = await stage.proxied();
        links((link) => link[fault]());
        const calls = [party.subject().lock({ waitTime: 200 }), party.subject().tryLock({ waitTime: 0 })].map(
          failureOf,
        );
        for (const call of calls)
          expect(await within(1000 + PROMPTLY, call)).toBeInstanceOf(RedisUnavailableError);
        links((link) => link.heal());
        await party.subject({}, `${stage.name}-reconnected`).withLock(() => {});
        await stage.expectFree(b);
      });

      test(`${fault}: a wait without limit ends after outageTimeout`, async ({ stage }) => {
        const { party, links } = await stage.proxied({ outageTimeout: LEASE });
        links((link) => link[fault]());
        const calls = [party.subject().lock(), party.subject().tryLock()].map(failureOf);
        for (const call of calls)
          expect(await within(LEASE + PROMPTLY, call)).toBeInstanceOf(RedisUnavailableError);
      });

      test(`${fault}: the holder is told before anyone else gets in`, async ({ stage, b }) => {
        const { party, links } = await stage.proxied({ watchdogTimeout: LEASE });
        const { signal } = await party.subject().lock();
        let told = false;
        signal.addEventListener('abort', () => (told = true));
        links((link) => link[fault]());
        await b.rival().lock({ waitTime: LEASE + PROMPTLY });
        expect(told).toBe(true);
        expect(signal.reason).toBeInstanceOf(LockLostError);
      });
    }

    test('the deadline counts from when a grant was sent, not from its reply', async ({ stage, b }) => {
      const { party, links } = await stage.proxied();
      links((link) => link.delay({ replies: SHORT_LEASE }));
      const { signal } = await party.subject().lock({ leaseTime: LEASE });
      await b.rival().lock();
      expect(signal.aborted).toBe(true);
    });

    // A plain semaphore's `withPermit` has no form without a waitTime that does not wait.
    test.skipIf(kind.factory === 'getSemaphore')(
      'tryLock without a waitTime rides it out',
      async ({ stage }) => {
        const { party, links } = await stage.proxied();
        links((link) => link.delay({ replies: 1400 }));
        const hold = await party.subject().tryLock();
        links((link) => link.heal());
        expect(hold.signal.aborted).toBe(false);
        await hold.unlock();
      },
    );

    test('a short one harms neither holder nor waiter', async ({ stage, b }) => {
      const [holder, waiter] = [await stage.proxied({ watchdogTimeout: 2 * LEASE }), await stage.proxied()];
      const hold = await holder.party.subject().lock();
      const waiting = waiter.party.rival().lock();
      await stage.someoneWaits();
      for (const { links } of [holder, waiter]) links((link) => link.cut());
      await sleep(200);
      for (const { links } of [holder, waiter]) links((link) => link.heal());
      await Promise.all(holder.links((link) => link.dropReply(stage.script)));
      expect(await staysPending(waiting, 2 * LEASE)).toBe(true);
      await stage.expectHeld(b);
      await hold.unlock();
      await (await promptly(waiting)).unlock();
    });

    test('every hold is checked at once after a reconnect', async ({ stage }) => {
      const { party, links } = await stage.proxied({ watchdogTimeout: '10m' });
      const { signal } = await party.subject().lock();
      await sleep(100).then(() => stage.erase());
      links((link) => link.disconnect());
      expect(await promptly(aborted(signal))).toBeInstanceOf(LockLostError);
    });

    test('a release that cannot get through warns, resolves and ends renewal', async ({ stage, b }) => {
      const { party, links } = await stage.proxied({ watchdogTimeout: 2 * LEASE, outageTimeout: 1000 });
      const hold = await party.subject().lock();
      links((link) => link.cut());
      await within(1000 + PROMPTLY, hold.unlock());
      await until(() => party.warnings.includes('RELEASE_FAILED'));
      links((link) => link.heal());
      await b.rival().lock({ waitTime: 2 * LEASE + PROMPTLY });
      expect(
        await party
          .subject()
          .tryLock({ waitTime: 100 })
          .catch(() => null),
      ).toBeNull();
    });

    test('close does not wait for Redis to come back', async ({ stage, a }) => {
      const { party, links } = await stage.proxied();
      await a.rival().lock();
      const waiter = failureOf(party.subject().lock());
      await stage.someoneWaits();
      links((link) => link.blackHole());
      await promptly(party.close({ grace: 100 }));
      expect(await waiter).toBeInstanceOf(ClientClosedError);
    });
  });
}

export function wakeUps({ test, kind }: Suite) {
  describe('no wake-up is lost', () => {
    test('when the release comes before the subscription', async ({ stage, a }) => {
      const { party, links } = await stage.proxied();
      const hold = await a.rival().lock();
      const subscriptions = links((link) => link.holdRequest(/subscribe/i));
      const waiter = party.subject().lock();
      await Promise.any(subscriptions.map((subscription) => subscription.caught));
      await hold.unlock();
      for (const subscription of subscriptions) void subscription.deliver();
      await (await promptly(waiter)).unlock();
    });

    test('when the release comes while the subscriber is cut off', async ({ stage, a }) => {
      const { party, links } = await stage.proxied();
      const hold = await a.rival().lock();
      const waiter = party.subject().lock();
      await stage.someoneWaits();
      links((link) => link.cut('subscriber'));
      await hold.unlock();
      links((link) => link.heal());
      await (await promptly(waiter)).unlock();
    });

    test('when the subscriber is half open', async ({ stage, a }) => {
      const { party, links } = await stage.proxied();
      const hold = await a.rival().lock({ leaseTime: '10m' });
      const waiter = party.subject().lock();
      await stage.someoneWaits();
      await sleep(100);
      links((link) => link.strand('subscriber'));
      await hold.unlock();
      await (await within(12_000, waiter)).unlock();
    });

    test('and waiters do not poll', async ({ stage, a }) => {
      const { party, links } = await stage.proxied();
      const hold = await a.rival().lock();
      // A vote that the holder has yet to get could go to the waiter, which would then back off as from a split.
      if (kind.servers)
        for (const store of stage.stores) await until(async () => (await store.holdCounts(stage.name))[0]);
      const waiter = party.subject().lock();
      await stage.someoneWaits();
      await sleep(300);
      const [requests] = links((link) => link.record());
      await sleep(1000);
      // A late first retry and a queued waiter's heartbeat.
      expect(requests.filter(stage.script).length).toBeLessThanOrEqual(3);
      await hold.unlock();
      await (await promptly(waiter)).unlock();
    });
  });
}
