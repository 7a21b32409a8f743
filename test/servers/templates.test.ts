// The forms of the `redis` option. Those that are refused are never connected to.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { createClient } from 'latchwork';
import * as nodeRedis from 'node-redis';
import { describe, expect } from 'vitest';
import { freePort } from '../../dev/redis-server.js';
import { startCluster } from '../../dev/topologies.js';
import { test } from '../support/index.js';
import { UNAVAILABLE, deploy, expectEverythingWorks, failureOf } from '../topologies/support.js';

const host = '127.0.0.1';
const password = 'hunter2';

describe.concurrent('locks on the server and in the database that it names, given', () => {
  const options = {
    'a socket': ({ port }) => ({ socket: { host, port }, password, database: 3 }),
    'a url': ({ port }) => ({ url: `redis://:${password}@${host}:${port}/3` }),
    'a url and more': ({ port }) => ({ url: `redis://${host}:${port}`, password, database: 3, name: 'app' }),
    'a path': ({ dir }) => ({ socket: { path: join(dir, 'socket') }, password, database: 3 }),
    'a provider': ({ port }) => ({
      socket: { host, port, reconnectStrategy: false },
      database: 3,
      credentialsProvider: { type: 'async-credentials-provider', credentials: async () => ({ password }) },
    }),
  };
  const forms = Object.entries(options).flatMap(([title, of]) => [
    [`node-redis's options with ${title}`, of],
    [`a node-redis client with ${title}`, (server) => nodeRedis.createClient(of(server))],
  ]);
  forms.push(['a valkey:// URL', ({ port }) => `valkey://:${password}@${host}:${port}/3`]);

  test.for(forms)('%s', async ([, of], { start, name }) => {
    const server = await start.server({ args: ['--requirepass', password, '--unixsocket', 'socket'] });
    const admin = start.raw(`redis://:${password}@${host}:${server.port}/3`);
    await start
      .client({ redis: of(server) })
      .getLock(name)
      .lock();
    expect(await admin.exists(name)).toBe(1);
  });
});

test('a connected node-redis client gives its prefix, and is left open', async ({
  start,
  server,
  redis,
  name,
}) => {
  const template = start.own(nodeRedis.createClient({ url: server.url, keyPrefix: 'app:' }), (it) =>
    it.destroy(),
  );
  const client = start.client({ redis: await template.connect() });
  await client.getLock(name).lock();
  await client.close({ grace: 0 });
  expect([await redis.exists(`app:${name}`), await template.exists(name)]).toEqual([1, 1]);
});

test("node-redis's cluster and its options reach every shard", async ({ start, name }) => {
  const { nodes } = await deploy(start, startCluster({ replicas: 0 }));
  for (const { admin } of nodes) await admin.config('SET', 'requirepass', password);
  const options = { rootNodes: [{ url: nodes[0].server.url }], defaults: { password } };
  const [holder, waiter] = [options, nodeRedis.createCluster(options)].map((redis) =>
    start.client({ redis }),
  );
  await expectEverythingWorks(holder, waiter, name);
});

test('TLS carries over from node-redis, and valkeys:// asks for it', async ({ start, server, name }) => {
  const [key, cert] = [join(server.dir, 'key.pem'), join(server.dir, 'cert.pem')];
  const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test -addext subjectAltName=IP:${host}`;
  execFileSync('openssl', [...request.split(' '), '-keyout', key, '-out', cert], { stdio: 'ignore' });
  const port = await freePort();
  await start.server({
    config: `tls-port ${port}\ntls-key-file ${key}\ntls-cert-file ${cert}\ntls-auth-clients no`,
  });
  const ca = readFileSync(cert);
  const use = (redis) =>
    start
      .client({ redis })
      .getLock(name)
      .withLock(() => 'in');

  expect(await use(nodeRedis.createClient({ socket: { host, port, tls: true, ca } }))).toBe('in');
  expect(await use({ url: `rediss://${host}:${port}`, socket: { ca } })).toBe('in');
  const message = expect.stringMatching(/self.signed/);
  expect(await failureOf(use(`valkeys://${host}:${port}`))).toMatchObject({ ...UNAVAILABLE, message });
});

describe('a TypeError that shows no password is thrown for', () => {
  class Settings {
    get host() {
      return host;
    }
  }
  const shapes = {
    "BullMQ's options": ({ port }) => ({ connection: { host, port, password } }),
    'a promise': ({ port }) => Promise.resolve({ host, port, password }),
    'a function':
      ({ url }) =>
      () =>
        url,
    'a URL object': ({ port }) => new URL(`redis://:${password}@${host}:${port}`),
    'a Map': ({ port }) => new Map(Object.entries({ host, port, password })),
    'an array': ({ url }) => [url],
    'an object with only getters': () => new Settings(),
    'a misspelt key': ({ port }) => ({ hostname: host, port, password }),
    'a misspelt key of a socket': ({ port }) => ({ socket: { hostname: host, port }, password }),
    'a key that is a URL': ({ port }) => ({ [`redis://:${password}@${host}:${port}`]: true }),
    "a mix of both libraries' options": ({ port }) => ({ host, port, password, database: 3 }),
    'a url that is not set': () => ({ url: undefined, password }),
    'a url of another kind': ({ port }) => ({ url: `https://:${password}@${host}:${port}` }),
    'a database that is no number': ({ port }) => `redis://:${password}@${host}:${port}/locks`,
    'a port that is no number': () => ({ host, port: NaN, password }),
    'a cluster with no nodes': () => ({ rootNodes: [], defaults: { password } }),
    'a node-redis pool': ({ url }) => nodeRedis.createClientPool({ url, password }),
    "node-redis's Sentinel client": ({ port }) =>
      nodeRedis.createSentinel({ name: 'main', sentinelRootNodes: [{ host, port }] }),
    "node-redis's Sentinel options": ({ port }) => ({ name: 'main', sentinelRootNodes: [{ host, port }] }),
    'an empty string': () => '',
    null: () => null,
  };

  test.for(Object.keys(shapes))('%s', async (shape, { server }) => {
    const redis = shapes[shape](server);
    const error = await failureOf((async () => createClient({ redis }))());
    expect(error).toBeInstanceOf(TypeError);
    expect(error.message).toMatch(/redis|Cluster/);
    expect(inspect(error)).not.toContain(password);
  });
});

test('the package loads where ioredis is a mock with no exports', () => {
  const require = createRequire(import.meta.url);
  const [ioredis, latchwork] = ['ioredis', 'latchwork'].map((name) => JSON.stringify(require.resolve(name)));
  const program = `require.cache[${ioredis}] = { exports: {}, loaded: true };
    console.log(typeof require(${latchwork}).createClient)`;
  expect(execFileSync(process.execPath, ['-e', program], { encoding: 'utf8' })).toBe('function\n');
});
