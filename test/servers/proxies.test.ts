// Proxies that spread keys over independent servers: twemproxy for real, and others from their documentation.
import { describe, expect, vi } from 'vitest';
import { type Resources, inNewFlow, sleep, staysPending, test, times, until } from '../support/index.js';
import {
  UNAVAILABLE,
  callsOf,
  contend,
  expectEverythingWorks,
  failureOf,
  promptly,
  warningsOf,
} from '../topologies/support.js';
import { type Service, emulate, error, isScript } from './emulator.js';
import { twemproxy } from './programs.js';

const LEASE = 3000;

// The clients, the emulated proxies and the links behind them all share this process.
vi.setConfig({ maxConcurrency: 4 });

const envoy: Service = (words, shards) => {
  const [command, key] = words;
  if (command === 'ping') return '+PONG\r\n';
  if (['set', 'pttl'].includes(command)) return shards.send(shards.of(key), words);
  if (!isScript(words)) return error(`unsupported command '${command}'`);
  if (words.length < 4) return error(`wrong number of arguments for '${command}' command`);
  return shards.send(shards.of(words[3]), words);
};

const emulated = (service: Service) => async (start, ports) => (await emulate(start, ports, service)).url;
const PROXIES = {
  twemproxy,
  Envoy: emulated(envoy),
  'Envoy that answers INFO': emulated((words, shards) =>
    words[0] === 'info' ? shards.send(0, words) : envoy(words, shards),
  ),
  // Every key of the library's own is on one server, so only the script without keys gives it away.
  'Envoy with prefix routes': emulated((words, shards) =>
    envoy(words, { ...shards, of: (key) => (key.startsWith('latchwork_') ? 0 : shards.of(key)) }),
  ),
  'a proxy that refuses nothing': emulated((words, shards) =>
    shards.send(isScript(words) && words[3] ? shards.of(words[3]) : 0, words),
  ),
};

async function behind(start: Resources, proxy, args: string[] = []) {
  const servers = await times(2, () => start.server({ args }));
  const links = await times(2, (at) => start.proxy(servers[at].port));
  const url = await proxy(
    start,
    links.map(({ port }) => port),
  );
  const admins = servers.map((server) => start.raw(server.url));
  const connect = (options = {}) => {
    const client = start.client({ redis: url, ...options });
    return Object.assign(client, { warnings: warningsOf(client) });
  };
  /** A name that the proxy sends to that server. */
  async function nameOn(shard: number) {
    const client = connect();
    for (let serial = 0; ; serial++) {
      const name = `on-${shard}-${serial}`;
      if (await client.getLock(name).withLock(() => admins[shard].exists(name))) return name;
    }
  }
  return { url, links, admins, connect, nameOn };
}

describe.concurrent('behind', () => {
  for (const [title, proxy] of Object.entries(PROXIES)) {
    test(`${title}, locks taken in one tick keep another client out`, async ({ start, name }) => {
      const { admins, connect } = await behind(start, proxy);
      const [holder, rival] = [connect(), connect()];
      const holds = await times(40, (at) => holder.getLock(name + at).lock());
      for (let at = 0; at < 40; at++) expect(await rival.getLock(name + at).tryLock()).toBeNull();
      for (const admin of admins) expect(await admin.keys(`${name}*`)).not.toEqual([]);
      await Promise.all(holds.map((hold) => hold.unlock()));
      expect(await times(40, (at) => rival.getLock(name + at).isLocked())).not.toContain(true);
    });

    test(`${title}, every primitive is renewed and handed over`, async ({ start, name }) => {
      const { connect } = await behind(start, proxy);
      const [holder, waiter] = [connect({ watchdogTimeout: LEASE }), connect()];
      await Promise.all([holder, waiter].map((client) => client.inspect(name)));
      // Several names, so that some side key would go to the other server if it travelled alone.
      const contests = await times(4, (at) => contend(holder, waiter, name + at));
      await sleep(LEASE + 200);
      await Promise.all(contests.map(({ handOver }) => handOver()));
      await Promise.all(
        [`{tag}${name}`, `a{${name}`].map((each) => expectEverythingWorks(holder, waiter, each)),
      );
      expect(waiter.warnings).toEqual(['REPLICA_ACK_UNAVAILABLE', 'PUBSUB_DENIED']);
    });

    test(`${title}, what cannot work fails at once, and eviction is warned of`, async ({ start, name }) => {
      const { connect } = await behind(start, proxy, ['--maxmemory-policy', 'volatile-lru']);
      const refusalOf = (command) => ({
        ...UNAVAILABLE,
        message: expect.stringMatching(`${command}.* (proxy|refuses)`),
      });
      const client = connect();
      expect(await promptly(failureOf(client.list()[Symbol.asyncIterator]().next()))).toMatchObject(
        refusalOf('SCAN'),
      );
      expect(client.warnings).toContain('EVICTION_POLICY');
      expect(await promptly(failureOf(connect({ replicaAck: 1 }).getLock(name).lock()))).toMatchObject(
        refusalOf('WAIT'),
      );
    });
  }

  test('twemproxy, limiters, shared results, tokens, tickets and elections work', async ({ start, name }) => {
    const { connect } = await behind(start, twemproxy);
    const clients = [connect(), connect()];
    await times(6, async (at) => {
      const own = name + at;
      const limiters = clients.map((client) => client.getRateLimiter(`rate:${own}`, { rate: 3, per: '1m' }));
      const answers = await times(6, (turn) => limiters[turn % 2].consume());
      expect(answers.filter(({ allowed }) => allowed)).toHaveLength(3);

      const results = await times(2, (who) =>
        clients[who].singleFlight(`flight:${own}`, { keepFor: '1m' }, () => who),
      );
      expect(results[0]).toBe(results[1]);

      const hold = await clients[0].getFencedLock(own).lock();
      expect(await clients[1].getFencedLock(own).getToken()).toBe(hold.token);
      await (await clients[1].adopt(await hold.transfer({ leaseTime: '1m' }))).unlock();

      const [mine, theirs] = clients.map((client) => client.getLeaderElection(`leader:${own}`));
      await mine.lead(async ({ token }) => expect(await theirs.leader()).toMatchObject({ token }));
    });
  });

  test('twemproxy, a grant that is stuck on its way to a server never lands', async ({ start }) => {
    const { links, admins, connect, nameOn } = await behind(start, (_, ports) =>
      twemproxy(start, ports, { timeout: 1000 }),
    );
    for (const shard of [0, 1]) {
      const name = await nameOn(shard);
      const stuck = links[shard].holdRequest(name, { disconnect: true });
      await connect()
        .getLock(name)
        .withLock(() => {});
      await stuck.deliver();
      expect(await admins[shard].exists(name)).toBe(0);
    }
  });

  test('Envoy, a grant that is stuck on its way to the proxy never lands', async ({ start, name }) => {
    const { url, admins } = await behind(start, PROXIES.Envoy);
    const link = await start.proxy(Number(new URL(url).port));
    const client = start.client({ redis: link.url, replicaAck: 0 });
    for (let at = 0; at < 8; at++) {
      const stuck = link.holdRequest(name + at, { disconnect: true });
      await client.getLock(name + at).withLock(() => {});
      await stuck.deliver();
    }
    await sleep(100);
    for (const admin of admins) expect(await admin.keys(`${name}*`)).toEqual([]);
  });

  test("Envoy, a request whose reply became 'upstream failure' counts once", async ({ start, name }) => {
    let failures = 0;
    const flaky: Service = async (words, shards) => {
      const reply = await envoy(words, shards);
      return words.some((word) => word.includes('receipt')) && failures-- > 0
        ? error('upstream failure')
        : reply;
    };
    const { connect } = await behind(start, emulated(flaky));
    const semaphore = connect().getSemaphore(name);
    await semaphore.trySetPermits(1);
    failures = 3;
    await semaphore.addPermits(2);
    expect([await semaphore.availablePermits(), failures < 0]).toEqual([3, true]);
  });

  test('twemproxy, a server that is down holds back only its own names', async ({ start }) => {
    const { links, connect, nameOn } = await behind(start, twemproxy);
    const [down, up] = [await nameOn(0), await nameOn(1)];
    const client = connect();
    const held = await client.getLock(down).lock();
    links[0].cut();
    const releasing = held.unlock();
    for (const each of [client, connect()]) await promptly(each.getLock(up).withLock(() => {}));
    expect(await staysPending(releasing, 300)).toBe(true);
    links[0].heal();
    await promptly(releasing);
    expect(await client.getLock(down).isLocked()).toBe(false);
  });

  test('twemproxy with one server, a password works and a database or user is refused', async ({
    start,
    name,
  }) => {
    const server = await start.server({ args: ['--requirepass', 'secret'] });
    const { host } = new URL(await twemproxy(start, [server.port], { redis_auth: 'secret' }));
    const use = (redis) =>
      inNewFlow(() =>
        start
          .client({ redis, replicaAck: 0 })
          .getLock(name)
          .withLock(() => 'in'),
      );
    expect(await use(`redis://:secret@${host}`)).toBe('in');
    const causes = {
      [`:secret@${host}/1`]: /twemproxy.*database/,
      [`app:secret@${host}`]: /twemproxy.*user/,
      [`:wrong@${host}`]: /password/,
      [host]: /NOAUTH/,
    };
    for (const [address, cause] of Object.entries(causes)) {
      const message = expect.stringMatching(cause);
      expect(await promptly(failureOf(use(`redis://${address}`)))).toMatchObject({ ...UNAVAILABLE, message });
    }
  });

  test('nothing, names share a batch, also after connections were closed early', async ({ start, name }) => {
    const server = await start.server();
    const [admin, link] = [start.raw(server.url), await start.proxy(server.port)];
    const client = start.client({ redis: link.url });
    const warnings = warningsOf(client);
    const dropped = [link.dropReply('latchwork_probe'), link.dropReply('latchwork_probe')];
    await Promise.all([client.inspect(name), ...dropped]);
    const scripts = async () => (await callsOf({ admin }, 'eval')) + (await callsOf({ admin }, 'evalsha'));
    const before = await scripts();
    await times(40, (at) => client.getLock(name + at).lock());
    expect([(await scripts()) - before, warnings]).toEqual([1, []]);
  });

  test('an address that comes to lead to a proxy, batches stop', async ({ start, name }) => {
    const { url, links, connect } = await behind(start, twemproxy);
    const link = await start.proxy(links[0].port);
    const holder = start.client({ redis: link.url, replicaAck: 0 });
    await holder.inspect(name);
    link.targetPort = Number(new URL(url).port);
    link.disconnect();
    await until(() => link.connections === 0);
    await times(20, (at) => holder.getLock(name + at).lock());
    const rival = connect();
    for (let at = 0; at < 20; at++) expect(await rival.getLock(name + at).tryLock()).toBeNull();
  });
});
