import { LatchworkError } from 'latchwork';
import { expect } from 'vitest';
import { enter, promptly, startWait } from '../support/primitives.js';
import { checkModel, pick, pull } from '../support/model.js';
import { inNewFlow, test } from '../support/index.js';

test('getSemaphore follows its model', async ({ connect }) => {
  const clients = [connect(), connect()];
  const weights = { set: 2, tryAcquire: 3, release: 3, add: 1, drain: 1, enter: 3, leave: 2, delete: 1 };

  await checkModel(weights, (name) => {
    const on = (client) => pick(clients, client).getSemaphore(name);
    const amount = (choice) => 1 + (choice % 3);
    const holders: { permits: number; leave }[] = [];
    let exists = false;
    let count = 0;

    function add(permits) {
      exists = true;
      count += permits;
    }

    const steps = {
      async set(client, choice) {
        expect(await on(client).trySetPermits(choice % 5)).toBe(!exists);
        if (!exists) add(choice % 5);
      },
      async tryAcquire(client, choice) {
        const isGranted = await on(client).tryAcquire(amount(choice));
        expect(isGranted).toBe(count >= amount(choice));
        if (isGranted) add(-amount(choice));
      },
      release: (client, choice) => (add(amount(choice)), on(client).release(amount(choice))),
      add: (client, choice) => (add(amount(choice)), on(client).addPermits(amount(choice))),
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
        await on(client).delete();
        [exists, count] = [false, 0];
        for (const { leave } of holders.splice(0))
          await expect(leave()).rejects.toMatchObject({ code: 'LOCK_LOST' });
      },
    };
    return {
      steps,
      check: async () => expect(await on(0).availablePermits()).toBe(count),
      async finish() {
        while (holders.length > 0) await steps.leave(0);
      },
    };
  });
});

test('getPermitExpirableSemaphore follows its model', async ({ connect, redis }) => {
  const clients = [connect(), connect()];
  const weights = { tryAcquire: 6, release: 2, releaseById: 1, releaseAgain: 2, expire: 1, setTotal: 1 };

  await checkModel(weights, (name) => {
    const on = (client) => pick(clients, client).getPermitExpirableSemaphore(name, { permits: 3 });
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
        setTotal: (client, choice) => on(client).setPermits((total = choice % 6)),
      },
      async check() {
        expect(await on(0).availablePermits()).toBe(total - held.length);
        expect(await on(1).acquiredPermits()).toBe(held.length);
      },
    };
  });
});

test('getCountDownLatch follows its model', async ({ connect }) => {
  const clients = [connect(), connect()];

  await checkModel({ set: 3, countDown: 4, wait: 3, cancel: 1, delete: 1 }, (name) => {
    const on = (client) => pick(clients, client).getCountDownLatch(name);
    const waiters: ReturnType<typeof startWait>[] = [];
    let count = 0;

    return {
      steps: {
        async set(client, choice) {
          expect(await on(client).trySetCount(1 + (choice % 3))).toBe(count === 0);
          count ||= 1 + (choice % 3);
        },
        countDown: (client) => ((count = Math.max(0, count - 1)), on(client).countDown()),
        wait: (client) => inNewFlow(() => waiters.push(startWait((options) => on(client).await(options)))),
        // A waiter that woke too early fails here, since it no longer rejects.
        cancel: (which) => pull(waiters, which)?.cancel(),
        delete: (client) => ((count = 0), on(client).delete()),
      },
      async check() {
        expect(await on(0).getCount()).toBe(count);
        expect(await on(1).await({ waitTime: 0 })).toBe(count === 0);
        if (count === 0)
          for (const { result } of waiters.splice(0)) expect(await promptly(result)).toBe(true);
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
