import { LatchworkError } from 'latchwork';
import { expect } from 'vitest';
import { enter, promptly, startWait } from '../support/primitives.js';
import { checkModel, pick, pull } from '../support/model.js';
import { inNewFlow, test } from '../support/index.js';

test('getSemaphore follows its model', async ({ connect }) => {
  const clients = [connect(), connect()];
  const weights = {
    set: 2,
    tryAcquire: 3,
    release: 3,
    add: 1,
    drain: 1,
    setTotal: 1,
    enter: 3,
    leave: 2,
    delete: 1,
  };

  await checkModel(weights, (name) => {
    const on = (client) => pick(clients, client).getSemaphore(name);
    const amount = (choice) => 1 + (choice % 3);
    const holders: { permits: number; leave }[] = [];
    const taken = [0, 0];
    let exists = false;
    let count = 0;
    /** The total on record. */
    let total: number | undefined;
    const freeAndLeased = () => holders.reduce((sum, { permits }) => sum + permits, count);

    function add(permits) {
      exists = true;
      count += permits;
    }

    const steps = {
      async set(client, choice) {
        expect(await on(client).trySetPermits(choice % 5)).toBe(!exists);
        if (!exists) add((total = choice % 5));
      },
      async tryAcquire(client, choice) {
        const isGranted = await on(client).tryAcquire(amount(choice));
        expect(isGranted).toBe(count >= amount(choice));
        if (!isGranted) return;
        add(-amount(choice));
        taken[client % 2] += amount(choice);
      },
      async release(client, choice) {
        taken[client % 2] = Math.max(taken[client % 2] - amount(choice), 0);
        add(amount(choice));
        await on(client).release(amount(choice));
      },
      async add(client, choice) {
        add(amount(choice));
        if (total !== undefined) total += amount(choice);
        await on(client).addPermits(amount(choice));
      },
      async setTotal(client, choice) {
        add((choice % 6) - (total ?? freeAndLeased()));
        await on(client).setPermits((total = choice % 6));
      },
      async drain(client) {
        expect(await on(client).drainPermits()).toBe(count);
        count = 0;
      },
      async enter(client, choice) {
        const permits = amount(choice);
        const { inside, leave } = enter((fn) => on(client).withPermit({ permits, waitTime: 0 }, fn));
        if (count < permits) return expect(inside).rejects.toMatchObject({ code: 'LOCK_TIMEOUT' });
        await inside;
        add(-permits);
        holders.push({ permits, leave });
      },
      async leave(which) {
        const holder = pull(holders, which);
        await holder?.leave();
        count += holder?.permits ?? 0;
      },
      async delete(client) {
        // What becomes of permits from before a deletion has tests of its own.
        for (const each of [0, 1]) await on(each).release(taken.splice(each, 1, 0)[0]);
        await on(client).delete();
        [exists, count, total] = [false, 0, undefined];
        for (const { leave } of holders.splice(0))
          await expect(leave()).rejects.toMatchObject({ code: 'LOCK_LOST' });
      },
    };
    return {
      steps,
      async check() {
        const reads = [on(0).availablePermits(), on(0).getPermits()];
        expect(await Promise.all(reads)).toEqual([count, total ?? freeAndLeased()]);
      },
      async finish() {
        while (holders.length > 0) await steps.leave(0);
      },
    };
  });
});

test('getPermitExpirableSemaphore follows its model', async ({ connect, redis }) => {
  const clients = [connect(), connect()];
  const weights = {
    tryAcquire: 4,
    several: 2,
    prolong: 1,
    release: 2,
    releaseById: 1,
    releaseAgain: 2,
    expire: 1,
    setTotal: 1,
  };

  await checkModel(weights, (name) => {
    const on = (client) => pick(clients, client).getPermitExpirableSemaphore(name, { permits: 3 });
    const declared = Promise.all([0, 1].map((client) => on(client).getPermits()));
    const held = [];
    const ended = [];
    let total = 3;

    async function end(which, how) {
      const permit = pull(held, which);
      if (!permit) return;
      await how(permit);
      ended.push(permit);
    }

    return {
      steps: {
        async tryAcquire(client) {
          const permit = await on(client).tryAcquire();
          expect(permit !== null).toBe(held.length < total);
          if (permit) held.push(permit);
        },
        async several(client, choice) {
          const permits = await on(client).tryAcquire(2 + (choice % 2));
          expect(permits !== null).toBe(held.length + 2 + (choice % 2) <= total);
          held.push(...(permits ?? []));
        },
        async prolong(which, client) {
          const permit = pick([...held, ...ended], which);
          if (!permit) return;
          const isHeld = held.includes(permit);
          expect(await on(client).updateLeaseTime(permit.id, '1h')).toBe(isHeld);
          expect((await on(client).getLeaseTime(permit.id)) > 3_000_000).toBe(isHeld);
        },
        release: (which) => end(which, (permit) => permit.release()),
        releaseById: (which, client) => end(which, ({ id }) => on(client).release(id)),
        // Moving a deadline into the past stands in for waiting until it comes.
        expire: (which) =>
          end(which, ({ id }) => redis.zadd(`{${name}}:timeout`, 'XX', 1, Buffer.from(id, 'hex'))),
        async releaseAgain(which, client) {
          const permit = pick(ended, which);
          if (!permit) return;
          await expect(on(client).release(permit.id)).rejects.toThrow(LatchworkError);
          await Promise.allSettled([permit.release()]);
        },
        setTotal: (client, choice) => declared.then(() => on(client).setPermits((total = choice % 6))),
      },
      async check() {
        const reads = [on(0).availablePermits(), on(0).getPermits()];
        expect(await Promise.all(reads)).toEqual([total - held.length, total]);
        expect(await on(1).acquiredPermits()).toBe(held.length);
      },
    };
  });
});

test('getCountDownLatch follows its model', async ({ connect }) => {
  const clients = [connect(), connect()];

  const weights = { set: 3, countDown: 2, countId: 3, wait: 3, cancel: 1, fail: 1, delete: 1 };

  await checkModel(weights, (name) => {
    const on = (client) => pick(clients, client).getCountDownLatch(name);
    const waiters: ReturnType<typeof startWait>[] = [];
    const counted = new Set();
    const outcomeOf = (wait) => wait.catch((error) => error.code);
    let count = 0;
    let isBroken = false;

    function countDown(client, id?) {
      if (id === undefined || !counted.has(id)) count = Math.max(isBroken ? 1 : 0, count - 1);
      counted.add(id);
      return on(client).countDown(id);
    }

    return {
      steps: {
        async set(client, choice) {
          const isSet = await on(client).trySetCount(1 + (choice % 3), choice % 2 ? { expiresIn: '1h' } : {});
          expect(isSet).toBe(count === 0 || isBroken);
          if (!isSet) return;
          [count, isBroken] = [1 + (choice % 3), false];
          counted.clear();
        },
        countDown: (client) => countDown(client),
        countId: (client, choice) => countDown(client, choice % 3),
        wait: (client) => inNewFlow(() => waiters.push(startWait((options) => on(client).await(options)))),
        // A waiter that woke too early fails here, since it no longer rejects.
        cancel: (which) => pull(waiters, which)?.cancel(),
        async fail(client) {
          expect(await on(client).fail('no')).toBe(count > 0 && !isBroken);
          isBroken = count > 0;
        },
        delete: (client) => (([count, isBroken] = [0, false]), on(client).delete()),
      },
      async check() {
        const expected = isBroken ? 'LATCH_BROKEN' : count === 0;
        expect(await on(0).getCount()).toBe(count);
        expect(await outcomeOf(on(1).await({ waitTime: 0 }))).toBe(expected);
        if (!expected) return;
        for (const { result } of waiters.splice(0)) expect(await promptly(outcomeOf(result))).toBe(expected);
      },
      async finish() {
        for (const waiter of waiters) await waiter.cancel();
      },
    };
  });
});

test('runOnce follows its model', async ({ connect, redis }) => {
  const clients = [connect(), connect()];
  const firstTick = Math.floor(Date.now() / 1000) * 1000;

  await checkModel({ fire: 3, finish: 2 }, (name) => {
    let latest = -1;
    let running;

    async function finish() {
      if (running) expect(await running.leave()).toEqual({ ran: true });
      running = undefined;
    }

    return {
      steps: {
        async fire(client, choice) {
          const tick = Math.max(0, latest + (choice % 5) - 2);
          const job = enter((fn) =>
            pick(clients, client).runOnce(name, { tick: firstTick + tick * 1000 }, fn),
          );
          const hasStarted = await Promise.race([job.inside.then(() => true), job.result.then(() => false)]);
          expect(hasStarted).toBe(!running && tick > latest);
          if (hasStarted) [running, latest] = [job, tick];
        },
        finish,
      },
      check: async () => expect(await redis.exists(name)).toBe(running ? 1 : 0),
      finish,
    };
  });
});
