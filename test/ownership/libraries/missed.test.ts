// A re-entry that is missed explains itself, in the places where applications meet one.
import { once } from 'node:events';
import DataLoader from 'dataloader';
import express from 'express';
import Fastify from 'fastify';
import retry from 'retry';
import { describe, expect } from 'vitest';
import { test } from '../../support/index.js';

const EXPLAINED =
  /called at \S*missed\.test\.ts:\d+:\d+, .* through (withLock\(\w+\)|lock\(\)).*client\.bind or hold\.run/;

function attempt(lock) {
  return lock.withLock({ waitTime: 100 }, () => 'entered').catch((error) => error.message);
}

describe.concurrent('a timeout names the site, the holder and the remedy, which works', () => {
  const callers = {
    "a retry's second attempt": (call) =>
      new Promise((resolve) => {
        const operation = retry.operation({ minTimeout: 1 });
        operation.attempt((count) => (count === 1 ? operation.retry(new Error()) : resolve(call())));
      }),
    'a batching loader': (call) => new DataLoader(async () => [await call()]).load(1),
  };
  for (const [title, run] of Object.entries(callers)) {
    test(title, async ({ client, name }) => {
      const lock = client.getLock(name);
      const call = () => attempt(lock);
      await lock.withLock(async function holder() {
        expect(await run(call)).toMatch(EXPLAINED);
        expect(await run(client.bind(call))).toBe('entered');
      });
    });
  }

  async function expectExplained(response) {
    const [plain, run] = await (await response).json();
    expect(plain).toMatch(EXPLAINED);
    expect(run).toBe('entered');
  }
  const bothWays = async (lock, hold) => [await attempt(lock), await hold.run(() => attempt(lock))];
  const POST = { method: 'POST', body: '{}', headers: { 'content-type': 'application/json' } };

  test('a handler behind Express middleware', async ({ client, name, start }) => {
    const lock = client.getLock(name);
    const app = express();
    app.use(async (_, response, next) => {
      const hold = (response.locals.hold = await lock.lock());
      response.on('close', () => hold.unlock());
      next();
    });
    app.post('/', express.json(), async (_, response) =>
      response.json(await bothWays(lock, response.locals.hold)),
    );
    const server = start.own(app.listen(0, '127.0.0.1'), (server) => server.close().closeAllConnections());
    await once(server, 'listening');
    await expectExplained(fetch(`http://127.0.0.1:${server.address().port}`, POST));
  });

  test('a handler behind a Fastify hook', async ({ client, name, start }) => {
    const lock = client.getLock(name);
    const app = start.own(Fastify({ forceCloseConnections: true }), (app) => app.close());
    app.addHook('onRequest', async (request) => void (request.hold = await lock.lock()));
    app.addHook('onResponse', (request) => request.hold.unlock());
    app.post('/', (request) => bothWays(lock, request.hold));
    await expectExplained(fetch(await app.listen({ host: '127.0.0.1', port: 0 }), POST));
  });
});
