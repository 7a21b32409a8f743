// Calls that the holder sets off and does not wait for.
import { EventEmitter } from 'node:events';
import { stat } from 'node:fs/promises';
import { describe, expect } from 'vitest';
import { deferred, sleep, test } from '../support/index.js';
import { io, isReported, noop, timer, waits } from './scenes.js';

const thenable = (ms) => ({ then: (resolve) => void setTimeout(resolve, ms) });
const listening = ({ audit }) => ({ bus: new EventEmitter().on('change', audit) });

describe.concurrent('a call that is fired and forgotten waits', () => {
  const pauses = { 'a promise': timer, 'a function': io, 'timers/promises': sleep, 'a thenable': thenable };
  for (const [title, pause] of Object.entries(pauses)) {
    const body = async ({ audit }) => {
      void audit();
      await pause(40);
    };
    waits(`while the holder awaits ${title}`, body);
    waits(`while the holder of a bare lock() awaits ${title}`, body, { bare: true });
    waits(`after an await, while the holder awaits ${title}`, (scene) => io(2).then(() => body(scene)));
    waits(`when it first awaits ${title} itself`, async ({ audit }) => {
      void (async () => {
        await pause(5);
        await audit();
      })();
      await timer(50);
    });
    waits(`with catch(log), while the holder awaits ${title}`, async ({ audit }) => {
      await timer(1);
      audit().catch(noop);
      await pause(40);
    });
  }

  test('in the very function that awaited lock()', async ({ client, name }) => {
    const [lock, order] = [client.getLock(name), [] as string[]];
    const audit = async () => void (await lock.withLock(() => order.push('audit')));
    await lock.lock();
    const audited = audit();
    await timer();
    order.push('holder');
    await lock.unlock();
    await audited;
    expect(order).toEqual(['holder', 'audit']);
  });

  waits('through many short awaits', async ({ audit }) => {
    void audit();
    for (let round = 0; round < 10; round++)
      await stat('.')
        .then(() => null)
        .then(() => timer(1));
  });
  waits('while the holder returns its I/O', async ({ audit }) => (void audit(), io()));
  waits('from a then callback', ({ audit }) => timer(1).then(() => (void audit(), timer())));
  waits('from a helper as it returns', async ({ audit }) => {
    await (async () => {
      await timer(1);
      void audit();
    })();
    await timer();
  });
  waits('beside a call that is awaited', async ({ audit, nested }) => {
    void audit();
    await nested();
    await timer(30);
  });
  waits('between an awaited call and its await', async ({ audit, nested }) => {
    const call = nested();
    void audit();
    await call;
    await timer(20);
  });
  waits('from inside a nested hold', async ({ audit, lock }) => {
    await lock.withLock(async () => (void audit(), await timer(20)));
    await timer(20);
  });
  waits(
    'in an async executor',
    ({ audit }) =>
      // eslint-disable-next-line no-async-promise-executor -- applications do this
      new Promise(async (resolve) => (void audit(), resolve(await timer()))),
  );
  waits('in an async generator', async ({ audit }) => {
    async function* rows() {
      void audit();
      yield await timer(20);
    }
    for await (const row of rows()) await timer(row ?? 20);
  });
  waits("between an async function's call and its await", async ({ audit }) => {
    const query = io();
    void audit();
    await query;
  });
  waits('as a direct withLock, between a promise and its await', async ({ lock, add, counted }) => {
    const query = timer();
    const call = lock.withLock(add);
    await query;
    setTimeout(() => counted(() => call));
  });
  waits('before a promise that nobody awaits, and a call that is awaited', async ({ audit, nested }) => {
    void audit();
    void timer(60);
    await nested();
  });
  waits('in client.bind', ({ client, audit }) => client.bind(async () => (void audit(), await timer()))());
  waits('in hold.run', ({ lock, audit }) =>
    lock.withLock((hold) => hold.run(async () => (void audit(), await timer()))),
  );
});

describe.concurrent('a call with handlers of its own waits', () => {
  waits('catch(log)', async ({ audit }) => (audit().catch(noop), await timer()));
  waits(
    'then, catch and finally',
    async ({ audit }) => (audit().then(noop).catch(noop).finally(noop), await io()),
  );
  waits('Promise.resolve().then(call)', async ({ audit }) => (Promise.resolve().then(audit), await timer()));
  waits('before a promise that nobody awaits', async ({ audit }) => {
    audit().catch(noop);
    void timer(60);
    await timer();
  });
  waits('before a promise that nobody awaits, and a call that is awaited', async ({ audit, nested }) => {
    await timer(1);
    audit().catch(noop);
    void timer(60);
    await nested();
  });
  waits("between an async function's call and its await", async ({ audit }) => {
    const query = io();
    audit().catch(noop);
    await query;
  });
  waits('before a late await', async ({ audit }) => {
    const query = io();
    await timer(1);
    audit().catch(noop);
    await query;
  });
  waits('a Promise.all', async ({ audit }) => (void Promise.all([audit(), audit()]), await timer()), {
    calls: 2,
  });
});

describe.concurrent('these wait too', () => {
  const each = async ({ audit }) => ([1, 2, 3].forEach(async () => await audit()), await timer());
  waits('forEach with an async callback', each, { calls: 3 });
  waits('a timer', async ({ audit }) => (setTimeout(audit), await timer()));
  waits('a listener', async ({ bus }) => (bus.emit('change'), await timer()), { prepare: listening });
  const emitInBranch = ({ bus }) => Promise.all([timer(), (async () => void bus.emit('change'))()]);
  waits('a listener, from one branch of Promise.all', emitInBranch, { prepare: listening });
  waits('the loser of a race', async ({ audit }) => {
    await Promise.race([timer(15).then(audit), timer(2)]);
    await timer(50);
  });
  waits('the sibling of a branch that failed', async ({ audit }) => {
    await Promise.all([timer(15).then(audit), Promise.reject(new Error())]).catch(noop);
    await timer(50);
  });

  test("a read under the holder's write lock, unless it is awaited", async ({ client, name }) => {
    const [pair, order] = [client.getReadWriteLock(name), [] as string[]];
    const read = (label) => pair.readLock().withLock(() => order.push(label));
    const { forgotten } = await pair.writeLock().withLock(async () => {
      const forgotten = read('forgotten');
      await read('awaited');
      await timer();
      order.push('written');
      return { forgotten };
    });
    await forgotten;
    expect(order).toEqual(['awaited', 'written', 'forgotten']);
  });

  test('and meanwhile it holds nothing, and tryLock refuses it', async ({ client, name }) => {
    const [lock, seen] = [client.getLock(name), deferred<unknown[]>()];
    async function look() {
      await timer(2);
      seen.resolve([lock.isHeldByCurrentThread(), lock.getHoldCount(), await lock.tryLock()]);
    }
    await lock.withLock(async () => (void look(), await io(100)));
    expect(await seen.promise).toEqual([false, 0, null]);
  });
});

describe.concurrent('a call that looks awaited is let in, and the hold is then lost', () => {
  isReported('as a chain, at the start of a helper that is awaited late', async ({ audit }) => {
    const call = (async () => (audit().catch(noop), await io(700)))();
    await io(1);
    await call;
  });
  isReported('between a promise and its await', async ({ audit }) => {
    const query = timer();
    void audit();
    await query;
  });
  isReported(
    'in an executor',
    ({ audit }) => new Promise((resolve) => (void audit(), setTimeout(resolve, 40))),
  );
  isReported(
    'before a promise that nobody awaits, as the first thing that a function does',
    async (scene) => {
      scene.audit().catch(noop);
      void timer(60);
      await scene.nested();
    },
  );
  isReported('a member of a race that ends while it is inside', ({ lock, counted }) => {
    const inside = deferred();
    const slow = () => lock.withLock(() => (inside.resolve(), timer()));
    return Promise.race([counted(slow), inside.promise]).then(() => timer(1));
  });
  isReported('the same, when the holder then returns at once', ({ lock, counted }) => {
    const inside = deferred();
    return Promise.race([counted(() => lock.withLock(() => (inside.resolve(), timer()))), inside.promise]);
  });
  isReported(
    'an awaited call that ends in a callback from an older source',
    ({ audit, ticker }) => new Promise((resolve) => void audit().then(() => ticker.once('tick', resolve))),
    {
      prepare({ start }) {
        const ticker = new EventEmitter();
        start.own(
          setInterval(() => ticker.emit('tick'), 5),
          clearInterval,
        );
        return { ticker };
      },
    },
  );
});
