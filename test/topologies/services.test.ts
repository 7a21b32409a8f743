// Real Redis behind a proxy that edits INFO into what each service's documentation says it answers.
import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { Cluster } from 'ioredis';
import { describe, expect } from 'vitest';
import { startCluster, startReplicated, startSentinel } from '../../dev/topologies.js';
import { type Resources, sleep, staysPending, test } from '../support/index.js';
import { UNAVAILABLE, callsOf, deploy, failureOf, promptly, warningsOf } from './support.js';

const host = '127.0.0.1';

/** Gives the proxy's port. */
async function editingInfo(start: Resources, port: number, edit: (info: string) => string) {
  const listener = createServer((client) => {
    const server = connect(port, host).setEncoding('latin1');
    let unread = '';
    server.on('data', (chunk) => {
      unread += chunk;
      for (let info; (info = /\$(\d+)\r\n(?=# )/.exec(unread));) {
        const [from, to] = [0, Number(info[1])].map((offset) => info.index + info[0].length + offset);
        if (unread.length < to) return;
        const edited = edit(unread.slice(from, to));
        client.write(`${unread.slice(0, info.index)}$${edited.length}\r\n${edited}`, 'latin1');
        unread = unread.slice(to);
      }
      client.write(unread, 'latin1');
      unread = '';
    });
    client.pipe(server);
    for (const [one, other] of [
      [client, server],
      [server, client],
    ])
      one.on('error', () => {}).on('close', () => other.destroy());
  });
  await once(start.own(listener, () => listener.close()).listen(0, host), 'listening');
  return (listener.address() as AddressInfo).port;
}

const withoutReplicas = (info) =>
  info.replace(/^slave\d.*\r\n/gm, '').replace(/connected_slaves:\d+/, 'connected_slaves:0');

/** A Cluster that lists a replica for each primary. */
async function clusterWith(start: Resources, edit: (info: string) => string) {
  const topology = await deploy(start, startCluster({ replicas: 1, failureTimeout: 15_000 }));
  const primary = await topology.primary('job');
  await primary.admin.set('{job}:data', '1');
  const isListed = async ({ admin }) =>
    (await admin.cluster('SLOTS')).some((range) => range[2][1] === primary.port && range.length > 3);
  while ((await Promise.all(topology.nodes.map(isListed))).includes(false)) await sleep(100);
  const natMap = {
    [`${host}:${primary.port}`]: { host, port: await editingInfo(start, primary.port, edit) },
  };
  const client = start.client({
    redis: new Cluster([{ host, port: primary.port }], { lazyConnect: true, natMap }),
  });
  return { primary, client, warnings: warningsOf(client) };
}

describe.concurrent('MemoryDB, whose INFO has no replicas,', () => {
  test('grants at once, with no WAIT and no warning', async ({ start }) => {
    const { primary, client, warnings } = await clusterWith(start, (info) =>
      withoutReplicas(info).replace(/^os:.*/m, 'os:Amazon MemoryDB'),
    );
    await promptly(client.getLock('job').lock());
    expect([await callsOf(primary, 'wait'), warnings]).toEqual([0, []]);
  });
});

describe.concurrent('Upstash, whose INFO has no replication section,', () => {
  async function upstash(start: Resources, replicas: number) {
    const topology = await deploy(start, startReplicated({ replicas }));
    const port = await editingInfo(start, topology.nodes[0].port, (info) =>
      info.replace(/# Replication\r\n(.+\r\n)*/, ''),
    );
    const client = start.client({ redis: { host, port } });
    return { topology, lock: client.getLock('job'), warnings: warningsOf(client) };
  }

  test('has its replicas acknowledge', async ({ start }) => {
    const { topology, lock, warnings } = await upstash(start, 1);
    await lock.withLock(() => {});
    const { rejoin } = await topology.failReplica('freeze');
    const locking = lock.lock();
    expect(await staysPending(locking, 1500)).toBe(true);
    await rejoin();
    await promptly(locking);
    expect(warnings).toEqual([]);
  });

  test('gets a warning if none answers', async ({ start }) => {
    const { lock, warnings } = await upstash(start, 0);
    await promptly(lock.lock());
    expect(warnings).toEqual(['REPLICA_ACK_UNAVAILABLE']);
  });
});

describe.concurrent('ElastiCache Serverless, which has no run id and refuses WAIT,', () => {
  const serverless = (info) =>
    withoutReplicas(info)
      .replace(/^run_id:.*/m, 'run_id:0')
      .replace(/^maxmemory_policy:.*\r\n/m, '');

  test('grants at once, and warns of both risks', async ({ start }) => {
    const { primary, client, warnings } = await clusterWith(start, serverless);
    await primary.admin.acl('SETUSER', 'default', '-wait');
    await promptly(client.getLock('job').lock());
    expect(warnings).toEqual(['EVICTION_POLICY', 'REPLICA_ACK_UNAVAILABLE']);
  });

  test('can be each server of a RedLock', async ({ start }) => {
    const clients = [];
    while (clients.length < 3) {
      const server = await start.server({ args: ['--rename-command', 'WAIT', 'HIDDEN'] });
      clients.push(
        start.client({ redis: { host, port: await editingInfo(start, server.port, serverless) } }),
      );
    }
    clients.forEach(warningsOf);
    const redLock = clients[0].getRedLock(...clients.map((client) => client.getLock('job')));
    for (let round = 0; round < 2; round++) expect(await redLock.withLock(() => 'in')).toBe('in');
  });
});

describe.concurrent('a natMap function', () => {
  const faults = {
    throws: () => {
      throw new TypeError('no such pod');
    },
    'gives no address': () => Promise.resolve(),
  };
  const withNatMap = (redis, natMap) =>
    redis.isCluster
      ? new Cluster(redis.startupNodes, { lazyConnect: true, natMap })
      : { ...redis, natMap, updateSentinels: true };

  for (const [title, startTopology] of Object.entries({ Sentinel: startSentinel, Cluster: startCluster })) {
    test(`that fails on ${title} fails the call at once, and may work later`, async ({ start, name }) => {
      const topology = await deploy(start, startTopology({ replicas: title === 'Cluster' ? 0 : 1 }));
      for (const [fault, faulty] of Object.entries(faults)) {
        let natMap: () => unknown = faulty;
        const lock = start.client({ redis: withNatMap(topology.redis, () => natMap()) }).getLock(name);
        const message = expect.stringContaining('natMap');
        expect(await promptly(failureOf(lock.lock())), fault).toMatchObject({ ...UNAVAILABLE, message });
        natMap = () => null;
        await sleep(100);
        expect(await lock.withLock(() => 'in')).toBe('in');
      }
    });
  }
});
