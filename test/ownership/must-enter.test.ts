// Calls that the holder waits for.
import { AsyncLocalStorage } from 'node:async_hooks';
import { stat as statWithCallback } from 'node:fs';
import { stat } from 'node:fs/promises';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { describe } from 'vitest';
import { deferred, sleep, times } from '../support/index.js';
import { enters, io, needsBind, noop, thrice, timer } from './scenes.js';

const thenable = (start) => ({ then: (resolve, reject) => void start().then(resolve, reject) });
const never = () => new Promise(noop);

describe.concurrent('a call enters through', () => {
  enters('await', async ({ nested }) => void (await nested()));
  enters('return', ({ nested }) => nested());
  enters('twenty helpers that await, return and do I/O', async function descend(scene, depth = 20) {
    if (depth === 0) return scene.nested();
    if (depth % 3 === 0) await stat('.');
    return depth % 2 ? descend(scene, depth - 1) : await descend(scene, depth - 1);
  });
  enters('a nested hold', ({ lock, nested }) => lock.withLock(async () => (await timer(1), await nested())));
  enters('a chain', ({ nested }) => timer(1).then(nested).then(nested).finally(nested), { calls: 3 });
  enters(
    'a nested bare lock()',
    async ({ lock, work, nested }) => {
      await lock.lock();
      await work();
      await nested();
      await lock.unlock();
    },
    { calls: 2 },
  );
  enters('a chain on a bare lock()', ({ lock, nested }) =>
    lock
      .lock()
      .then(() => timer(1))
      .then(nested)
      .finally(() => lock.unlock()),
  );
  enters('tryLock', async ({ lock, work }) => (await lock.tryLock()) && (await work(), await lock.unlock()));
  enters('a MultiLock', ({ client, name, work }) =>
    client.getMultiLock(name, `${name}-other`).withLock(work),
  );
  enters('a thenable', async ({ nested }) => void (await thenable(nested)));
  enters('a helper that awaits a thenable first', async ({ nested }) => {
    const inner = async () => (await thenable(() => timer(1)), await nested());
    const outer = async () => void (await inner());
    return outer();
  });
  enters(
    'a helper that awaits an older promise first',
    async ({ nested, ready }) => {
      return (async () => (await ready, await nested()))();
    },
    { prepare: () => ({ ready: Promise.resolve() }) },
  );
  enters('an await, after a helper that returned a promise', async ({ nested }) => {
    await (async () => timer(1))();
    await nested();
  });
  enters(
    'an async generator',
    async ({ nested }) => {
      async function* rows() {
        yield await nested();
        await timer(1);
        yield nested();
      }
      for await (const row of rows()) await nested(row);
    },
    { calls: 4 },
  );
  enters('an await, after import()', async ({ nested }) => (await import('node:os'), await nested()));
  enters('a race with a timeout that was made earlier', async ({ nested }) => {
    const timeout = sleep(9000, 0, { ref: false });
    await io(1);
    await Promise.race([nested(), timeout]);
  });
  enters('a returned helper that first starts a chain', async ({ nested }) => {
    return (async () => (io(5).catch(noop), await io(1), await nested()))();
  });
  enters(
    'an await, before a thenable is returned',
    async ({ nested }) => (await nested(), thenable(() => io(1))),
  );
  enters('AsyncLocalStorage.run', async ({ nested, start }) => {
    await start.own(new AsyncLocalStorage(), (storage) => storage.disable()).run(1, nested);
  });
  enters("a transaction in a driver's style", async ({ nested }) => {
    const transact = async (fn) => (await timer(1), [await fn(), await timer(1)]);
    const endSession = () => void timer(1).catch(noop);
    await timer(1).then(() =>
      transact(nested)
        .then((result) => result)
        .finally(endSession),
    );
  });
  enters('hold.run in a timer', ({ lock, nested }) =>
    lock.withLock((hold) => new Promise((resolve) => setTimeout(() => resolve(hold.run(nested))))),
  );
  enters(
    'a bound callback that returns nothing',
    ({ client, nested }) =>
      new Promise((resolve) => setTimeout(client.bind(() => void nested().then(resolve)))),
  );
});

describe.concurrent('a call enters as a member of', () => {
  enters('Promise.all', ({ nested }) => thrice(nested), { calls: 3 });
  enters(
    'Promise.all, after I/O',
    ({ nested }) => thrice(async (n) => (await timer(n * 3), await nested())),
    { calls: 3 },
  );
  enters('Promise.all, with 300 others', ({ nested }) => times(300, async () => await nested()), {
    calls: 300,
  });
  enters('Promise.all, beside a slower one that takes no lock', ({ nested }) =>
    Promise.all([nested(), io()]),
  );
  for (const length of [1, 2]) {
    const branches = async (nested) => times(length, async () => (await timer(1), await nested()));
    const body = async ({ nested }) => (await branches(nested), await nested());
    enters(`a Promise.all of ${length} that a helper returns`, body, { calls: length + 1 });
  }
  enters('Promise.all, behind a thenable', async ({ nested }) => {
    const branch = async () => void (await nested());
    return Promise.all([thenable(() => timer(1)), branch()]);
  });
  enters('Promise.allSettled', ({ nested }) => Promise.allSettled([nested(), 1, timer(5), nested()]), {
    calls: 2,
  });
  enters('Promise.race', ({ nested }) => Promise.race([nested(), sleep(9000, 0, { ref: false })]));
  enters(
    'a pool that races its running jobs',
    async ({ nested }) => {
      const running = new Set();
      for (const job of [nested, noop, nested, noop, noop, nested]) {
        const run = timer(1)
          .then(job)
          .then(() => running.delete(run));
        if (running.add(run).size === 2) await Promise.race(running);
      }
      await Promise.all(running);
    },
    { calls: 3 },
  );
  enters('Promise.any', ({ nested }) => Promise.any([nested(), never()]));
});

describe.concurrent('a call enters when it is awaited late', () => {
  enters('after other I/O', async ({ nested }) => {
    const call = nested();
    await io(10);
    await call;
  });
  needsBind('by for await over promises, but only with client.bind', async ({ nested }) => {
    for await (const result of [nested()]) noop(result);
  });
  needsBind('in a helper that first starts a chain, but only with client.bind', async ({ nested }) => {
    const call = (async () => (io(1).catch(noop), await nested()))();
    await io(5);
    await call;
  });
  enters('with a catch to guard it meanwhile', async ({ nested }) => {
    const call = nested();
    call.catch(noop);
    await io(10);
    await call;
  });
  for (const [title, pause] of Object.entries({ 'after other I/O': () => io(5), 'at once': noop })) {
    const body = async ({ nested }) => {
      const helper = async () => void (await nested());
      const [first, second] = [helper(), helper()];
      if (pause !== noop) await pause();
      await first;
      await second;
    };
    enters(`with another, ${title}`, body, { calls: 2 });
  }
});

describe.concurrent('a call enters beside a background loop', () => {
  const cases = {
    'that began first': async (loop, nested) => (void loop(), await nested()),
    'that began first, with a catch': async (loop, nested) => (loop().catch(noop), await nested()),
    'that began between the call and its await': async (loop, nested) => {
      const call = nested();
      void loop();
      await call;
    },
  };
  for (const [title, run] of Object.entries(cases)) {
    enters(title, async ({ nested }) => {
      let running = true;
      const loop = async () => {
        while (running) await timer(5);
      };
      await run(loop, nested).finally(() => (running = false));
    });
  }
});

describe.concurrent('a call enters when it resolves an awaited promise', () => {
  enters(
    'from an async executor',
    // eslint-disable-next-line no-async-promise-executor -- applications do this
    ({ nested }) => new Promise(async (resolve) => (await timer(1), resolve(await nested()))),
  );
  enters('with then', ({ nested }) => new Promise((resolve, reject) => void nested().then(resolve, reject)));
  enters(
    'through a callback of its own',
    ({ nested }) => new Promise((resolve) => void nested().then(() => statWithCallback('.', resolve))),
  );
  enters(
    'at the end of a stream pipeline, in a helper',
    async ({ nested }) => {
      await pipeline(Readable.from([1, 2]), async (rows) => {
        for await (const row of rows) await nested(row);
      });
    },
    { calls: 2 },
  );
  enters('that was made first', async ({ nested }) => {
    const { promise, resolve, reject } = deferred();
    nested().then(resolve, reject);
    await promise;
  });
  needsBind('that was made afterwards, but only with client.bind', async ({ nested }) => {
    nested().then(
      () => later.resolve(),
      (error) => later.reject(error),
    );
    const later = deferred();
    await later.promise;
  });
  needsBind(
    'from a timer, but only with client.bind',
    ({ nested }) => new Promise((resolve) => setTimeout(() => resolve(nested()))),
  );
});
