// Services and other servers. What INFO and WAIT say of their replicas is tested in test/topologies/services.test.ts.
import { createHash } from 'node:crypto';
import { Cluster } from 'ioredis';
import { describe, expect, vi } from 'vitest';
import { startCluster } from '../../dev/topologies.js';
import { slotOf } from '../../src/redis/slots.js';
import { type Resources, test, times } from '../support/index.js';
import {
  UNAVAILABLE,
  deploy,
  expectEverythingWorks,
  failureOf,
  promptly,
  warningsOf,
} from '../topologies/support.js';
import { type Service, array, bulk, decode, emulate, error, isScript, keysOf } from './emulator.js';
import { kvrocks } from './programs.js';

const host = '127.0.0.1';

async function namesListed(client) {
  const names = [];
  for await (const { name } of client.list('listed-*')) names.push(name);
  return names.sort();
}

async function expectAllListed(client) {
  const names = await times(30, async (at) => (await client.getLock(`listed-${at}`).lock(), `listed-${at}`));
  expect(await namesListed(client)).toEqual(names.sort());
}

/** Two shards behind one address. A script runs on one, and its keys must share a slot. SCAN goes through both. */
const sharded: Service = async (words, shards) => {
  if (words[0] === 'scan') {
    const at = Number(words[1]);
    const [[next, keys]] = decode(await shards.send(at % 2, words.with(1, String(at >> 1))));
    return `*2\r\n${bulk(String(next === '0' ? 1 - (at % 2) : next * 2 + (at % 2)))}${array(keys)}`;
  }
  if (/^s?(un)?subscribe$/.test(words[0])) return shards.send(slotOf(words[1]) % 2, words);
  const slots = new Set(
    (isScript(words) ? keysOf(words) : ['set', 'pttl'].includes(words[0]) ? [words[1]] : []).map(slotOf),
  );
  if (slots.size > 1) return error("CROSSSLOT Keys in request don't hash to the same slot");
  // A script that one shard has been given is known to all.
  if (words[0] === 'eval') for (const shard of [0, 1]) void shards.send(shard, ['script', 'load', words[1]]);
  return shards.send(([...slots][0] ?? 0) % 2, words);
};

async function serverless(start: Resources) {
  const servers = await times(2, () => start.server());
  const address = await emulate(
    start,
    servers.map(({ port }) => port),
    (words, shards) => {
      if (words[0] === 'info')
        return bulk('# Server\r\nredis_mode:cluster\r\nrun_id:0\r\n# Replication\r\nrole:master\r\n');
      if (['wait', 'config'].includes(words[0])) return error(`ERR unknown command '${words[0]}'`);
      if (words[0] === 'cluster')
        return `*1\r\n*3\r\n:0\r\n:16383\r\n*2\r\n${bulk(host)}:${address.port}\r\n`;
      if (isScript(words) && words[2] === '0')
        return error('ERR Lua scripts without any input keys are not supported.');
      return sharded(words, shards);
    },
  );
  return address;
}

/** Makes a script fail when it touches a key that it did not declare, unless its first line allows that. */
function dragonfly(): Service {
  const sources = new Map<string, string>();
  const strict = `local redis = setmetatable({}, { __index = redis })
    local declared = {}
    for _, key in ipairs(KEYS) do declared[key] = true end
    for _, name in ipairs({ 'call', 'pcall' }) do
      local run = redis[name]
      redis[name] = function(command, key, ...)
        if command == 'time' then return run(command) end
        if declared[key] or command == 'publish' or command == 'info' then return run(command, key, ...) end
        local refusal = { err = 'ERR script tried accessing undeclared key' }
        return name == 'pcall' and refusal or error(refusal)
      end
    end\n`;
  return (words, shards) => {
    if (!isScript(words)) return shards.send(0, words);
    if (words[0] === 'eval')
      sources.set(createHash('sha1').update(words[1], 'latin1').digest('hex'), words[1]);
    const source = words[0] === 'eval' ? words[1] : sources.get(words[1]);
    const allowed = source.startsWith('--!df flags=allow-undeclared-keys\n');
    return shards.send(0, ['eval', allowed ? source : strict + source, ...words.slice(2)]);
  };
}

async function expectReadersToWork(client, rival, name) {
  const [read, write] = [client.getReadWriteLock(name).readLock(), rival.getReadWriteLock(name).writeLock()];
  await read.withLock(() => read.withLock(async () => expect(await write.tryLock()).toBeNull()));
  expect(await promptly(write.withLock(() => 'in'))).toBe('in');
}

describe.concurrent('on', () => {
  test('a sharded service behind one address, all works and list finds every lock', async ({
    start,
    name,
  }) => {
    const servers = await times(2, () => start.server());
    const { url } = await emulate(
      start,
      servers.map(({ port }) => port),
      sharded,
    );
    const [holder, waiter] = [0, 1].map(() => start.client({ redis: url }));
    const warnings = warningsOf(waiter);
    await expectAllListed(holder);
    await expectEverythingWorks(holder, waiter, name);
    expect(warnings).toEqual([]);
  });

  test.for(['a URL', 'a Cluster'])(
    'ElastiCache Serverless, given as %s, likewise',
    async (form, { start, name }) => {
      const { url, port } = await serverless(start);
      const redis = form === 'a URL' ? url : new Cluster([{ host, port }], { lazyConnect: true });
      const [holder, waiter] = [0, 1].map(() => start.client({ redis }));
      const [warnings] = [holder, waiter].map(warningsOf);
      await expectAllListed(holder);
      await expectEverythingWorks(holder, waiter, name);
      expect(warnings).toEqual(['EVICTION_POLICY', 'REPLICA_ACK_UNAVAILABLE']);
    },
  );

  test('three serverless caches, a RedLock excludes', async ({ start, name }) => {
    const caches = await times(3, () => serverless(start));
    const [mine, theirs] = [0, 1].map(() => {
      const clients = caches.map(({ url }) => start.client({ redis: url }));
      clients.forEach(warningsOf);
      return clients[0].getRedLock(...clients.map((client) => client.getLock(name)));
    });
    await mine.withLock(async () => expect(await theirs.tryLock()).toBeNull());
    expect(await promptly(theirs.withLock(() => 'in'))).toBe('in');
  });

  test('a server that evicts, as Redis Cloud does, a warning comes and a holder is told', async ({
    start,
    name,
  }) => {
    const server = await start.server({ args: ['--maxmemory-policy', 'volatile-lru'] });
    const [admin, client] = [start.raw(server.url), start.client({ redis: server.url })];
    const warnings = warningsOf(client);
    const { signal } = await client.getLock(name).lock();
    expect(warnings).toEqual(['EVICTION_POLICY']);
    await admin.config('SET', 'maxmemory', '1');
    await vi.waitFor(() => expect(signal.reason?.code).toBe('LOCK_LOST'), 5000);
  });

  test('Dragonfly, which refuses undeclared keys, all works', async ({ start, name }) => {
    const { url } = await emulate(start, [(await start.server()).port], dragonfly());
    await expect(start.raw(`${url}?protocol=2`).eval("return redis.call('get', 'x')", 0)).rejects.toThrow(
      'undeclared',
    );
    const [holder, waiter] = [0, 1].map(() => start.client({ redis: url }));
    await expectEverythingWorks(holder, waiter, name);
    await expectReadersToWork(holder, waiter, name);
  });

  test('a Cluster, one node as a plain address fails the first call, whatever the name', async ({
    start,
    name,
  }) => {
    const topology = await deploy(start, startCluster({ replicas: 0 }));
    const client = start.client({ redis: (await topology.primary(name)).server.url });
    const failure = { ...UNAVAILABLE, message: expect.stringContaining('one node of a cluster') };
    expect(await promptly(failureOf(client.getLock(name).lock()))).toMatchObject(failure);
    expect(await promptly(failureOf(namesListed(client)))).toMatchObject(failure);
  });

  test('a Cluster, a MultiLock takes one name in two databases, or else fails', async ({ start, name }) => {
    const { port, url } = await start.server({ args: ['--cluster-enabled', 'yes'] });
    const admin = start.raw(url);
    await admin.cluster('ADDSLOTS', [...Array(16_384).keys()]);
    await vi.waitFor(async () => expect(await admin.cluster('INFO')).toContain('cluster_state:ok'), 10_000);
    const clients = [0, 1].map((db) =>
      start.client({ redis: new Cluster([{ host, port }], { lazyConnect: true, redisOptions: { db } }) }),
    );
    const failure = await failureOf(
      clients[0].getMultiLock(...clients.map((client) => client.getLock(name))).lock(),
    );
    expect(failure).toMatchObject({ ...UNAVAILABLE, message: expect.stringMatching(/SELECT|DB index/) });
  });

  // Debian has neither of the next two. conda-forge has valkey-server and kvrocks.
  test.runIf(/valkey/.test(process.env.REDIS_SERVER!))(
    'Valkey 9 Cluster, it takes both',
    async ({ start, name }) => {
      const topology = await deploy(start, startCluster({ replicas: 0, args: ['--cluster-databases', '2'] }));
      const connect = (db) =>
        start.client({
          redis: new Cluster(topology.redis.startupNodes, { lazyConnect: true, redisOptions: { db } }),
        });
      const clients = [0, 1].map(connect);
      await clients[0].getMultiLock(...clients.map((client) => client.getLock(name))).lock();
      for (const db of [0, 1]) expect(await connect(db).getLock(name).tryLock()).toBeNull();
    },
  );

  test.runIf(process.env.KVROCKS)('Kvrocks, all works', async ({ start, name }) => {
    const redis = await kvrocks(start);
    const [holder, waiter] = [0, 1].map(() => start.client({ redis }));
    await expectEverythingWorks(holder, waiter, name);
    await expectReadersToWork(holder, waiter, name);
    await expectAllListed(holder);
  });

  test.runIf(process.env.KVROCKS)(
    'Kvrocks with strict keys, the first call fails',
    async ({ start, name }) => {
      const redis = await kvrocks(start, '--lua-strict-key-accessing', 'yes');
      const message = expect.stringContaining('set lua-strict-key-accessing to no');
      expect(await failureOf(start.client({ redis }).getLock(name).lock())).toMatchObject({
        ...UNAVAILABLE,
        message,
      });
    },
  );
});
