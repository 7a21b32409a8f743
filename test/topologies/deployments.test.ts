import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { describe, expect } from 'vitest';
import { freePort } from '../../dev/redis-server.js';
import { type Resources, sleep, test, until, within } from '../support/index.js';
import {
  UNAVAILABLE,
  contend,
  expectEverythingWorks,
  failureOf,
  forEachPrimitive,
  promptly,
  warningsOf,
} from './support.js';

const host = '127.0.0.1';

const scratchDirectory = (start: Resources) =>
  start.own(mkdtempSync(join(tmpdir(), 'latchwork-')), (directory) => rmSync(directory, { recursive: true }));

const twoClients = (start: Resources, redis, options = {}) =>
  [start.client({ redis, ...options }), start.client({ redis, ...options })] as const;

async function ownServer(start: Resources, ...args: string[]) {
  const server = await start.server({ args });
  return { server, admin: start.raw(server.url) };
}

describe.concurrent('ways to connect', () => {
  test('TLS works, and a certificate that is not trusted fails at once', async ({ start, name }) => {
    const directory = scratchDirectory(start);
    const [key, cert] = ['key.pem', 'cert.pem'].map((file) => join(directory, file));
    const request = `req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test -addext subjectAltName=IP:${host}`;
    execFileSync('openssl', [...request.split(' '), '-keyout', key, '-out', cert], { stdio: 'ignore' });
    const port = await freePort();
    await start.server({
      config: `tls-port ${port}\ntls-cert-file "${cert}"\ntls-key-file "${key}"\ntls-auth-clients no`,
    });

    const template = new Redis({ host, port, tls: { ca: readFileSync(cert) }, lazyConnect: true });
    await expectEverythingWorks(...twoClients(start, template), name);
    const distrustful = start.client({ redis: `rediss://${host}:${port}` });
    expect(await promptly(failureOf(distrustful.getLock(name).lock()))).toMatchObject(UNAVAILABLE);
  });

  test('a Unix socket works', async ({ start, name }) => {
    const path = join(scratchDirectory(start), 'redis.sock');
    await start.server({ args: ['--unixsocket', path] });
    await expectEverythingWorks(start.client({ redis: path }), start.client({ redis: { path } }), name);
  });

  for (const [title, optionsOf, key] of [
    ['a database number', (index) => ({ db: index }), (name) => name],
    ["ioredis's keyPrefix", (index) => ({ db: 1, keyPrefix: `app${index}:` }), (name) => `app1:${name}`],
  ] as const) {
    test(`${title} keeps objects and wake-ups apart`, async ({ start, server, name }) => {
      const inSpace = (index) =>
        twoClients(start, new Redis({ host, port: server.port, lazyConnect: true, ...optionsOf(index) }));
      const { handOver } = await contend(...inSpace(1), name);
      expect(await start.raw(`${server.url}/1`).exists(key(`lock:${name}`))).toBe(1);
      await expectEverythingWorks(...inSpace(2), name);
      await handOver();
    });
  }
});

describe.concurrent('an ACL user', () => {
  async function clientsWith(start: Resources, ...rights: string[]) {
    const { server, admin } = await ownServer(start);
    await admin.acl(
      'SETUSER',
      'app',
      'on',
      '>secret',
      '~*',
      '+@all',
      '-@dangerous',
      '+info',
      'resetchannels',
      ...rights,
    );
    await admin.acl('SETUSER', 'default', 'off');
    return twoClients(start, `redis://app:secret@${host}:${server.port}`);
  }

  test('with channel rights is woken by messages', async ({ start, name }) => {
    const clients = await clientsWith(start, '&*');
    const warnings = clients.map(warningsOf);
    await expectEverythingWorks(...clients, name);
    expect(warnings).toEqual([[], []]);
  });

  test('who names a forbidden key fails no other call of that tick', async ({ start }) => {
    const [client] = await clientsWith(start, 'resetkeys', '~*allowed*', '~latchwork_void*', '&*');
    const hold = await client.getLock('allowed').lock();
    const [, refusal] = await Promise.all([hold.unlock(), failureOf(client.getLock('other').tryLock())]);
    expect(refusal).toMatchObject(UNAVAILABLE);
    expect(await client.getLock('allowed').isLocked()).toBe(false);
  });

  test('without channel rights polls, with one warning', async ({ start, name }) => {
    const clients = await clientsWith(start);
    const warnings = clients.map(warningsOf);
    await expectEverythingWorks(...clients, name);
    expect(warnings).toEqual([[], ['PUBSUB_DENIED']]);
  });
});

describe.concurrent('a server in trouble', () => {
  test('SCRIPT FLUSH harms no grant, renewal or release', async ({ start, name }) => {
    const { server, admin } = await ownServer(start);
    start.own(
      setInterval(() => admin.script('FLUSH').catch(() => {}), 20),
      clearInterval,
    );
    const { handOver } = await contend(...twoClients(start, server.url, { watchdogTimeout: 2000 }), name);
    await sleep(3000);
    await handOver();
  });

  test('a restart that keeps the data keeps the holds', async ({ start, name }) => {
    const { server } = await ownServer(start, '--appendonly', 'yes', '--appendfsync', 'always');
    const { handOver } = await contend(...twoClients(start, server.url, { watchdogTimeout: 4000 }), name);
    await server.restart();
    await sleep(6500);
    await handOver();
  });

  test('full memory refuses grants clearly, and holds are still renewed and released', async ({
    start,
    name,
  }) => {
    const { server, admin } = await ownServer(start);
    const client = start.client({ redis: server.url, watchdogTimeout: 2000 });
    const warnings = warningsOf(client);
    const holds = await forEachPrimitive(name, async ({ kind, of }) => ({
      kind,
      hold: await of(client).lock(),
    }));

    await admin.config('SET', 'maxmemory', '1');
    const error = await promptly(failureOf(client.getLock(`other:${name}`).lock()));
    expect(error).toMatchObject({ ...UNAVAILABLE, cause: { message: expect.stringContaining('OOM') } });
    await sleep(3000);
    expect(holds.filter(({ hold }) => hold.signal.aborted).map(({ kind }) => kind)).toEqual([]);
    for (const { hold } of holds) await hold.unlock();
    expect(warnings).toEqual([]);

    await admin.config('SET', 'maxmemory', '0');
    await forEachPrimitive(name, async ({ kind, rivalOf }) =>
      expect(await rivalOf(client).tryLock(), kind).not.toBeNull(),
    );
  });

  test('a half-open subscriber is replaced', async ({ start, name }) => {
    const { server, admin } = await ownServer(start);
    const proxy = await start.proxy(server.port);
    const { handOver } = await contend(
      start.client({ redis: server.url }),
      start.client({ redis: proxy.url }),
      name,
    );
    const subscribers = async () => (await admin.client('LIST', 'TYPE', 'PUBSUB')).match(/^id=/gm)?.length;
    await until(subscribers);

    proxy.strand('subscriber');
    await until(async () => (await subscribers()) === 2, 20_000);
    await handOver((woken) => within(1500, woken));
  });

  for (const [policy, expected] of [
    ['noeviction', []],
    ['volatile-lru', ['EVICTION_POLICY']],
    ['allkeys-random', ['EVICTION_POLICY']],
  ] as const) {
    test(`the eviction policy ${policy} raises ${expected.length} warning`, async ({ start, name }) => {
      const { server } = await ownServer(start, '--maxmemory', '100mb', '--maxmemory-policy', policy);
      const client = start.client({ redis: server.url });
      const warnings = warningsOf(client);
      await client.getLock(name).withLock(() => expect(warnings).toEqual(expected));
      await server.restart();
      await client.getLock(name).withLock(() => expect(warnings).toEqual(expected));
    });
  }
});
