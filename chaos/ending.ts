// Sets the shared objects up before a run, and reads what has become of them after it.
import { createClient } from 'latchwork';
import { type Topology, eventually } from '../dev/topologies.js';
import type { Ending } from './history.js';
import { NAMES, PERMITS, PLENTY } from './objects.js';

type Client = ReturnType<typeof createClient>;

/** Longer than any lease, and than the life of a dead waiter's queue entry. */
const SETTLING_TIME = 30_000;
const COUNTERS = [NAMES.leased, NAMES.expirable, NAMES.counted, NAMES.tally];
/** The fencing counter, and records that expire: receipts, void connections, the last tick, a latch's round. */
const MAY_REMAIN = /^(redisson_lock_token|latchwork_(receipt|void|run|round)):/;

async function withClient<T>({ redis }: Topology, use: (client: Client) => Promise<T>): Promise<T> {
  const client = createClient({ redis });
  return use(client).finally(() => client.close());
}

export const createObjects = (topology: Topology): Promise<unknown> =>
  withClient(topology, (client) =>
    Promise.all([
      client.getSemaphore(NAMES.leased).trySetPermits(PERMITS),
      client.getPermitExpirableSemaphore(NAMES.expirable).trySetPermits(PERMITS),
      client.getSemaphore(NAMES.counted).trySetPermits(PLENTY),
      client.getCountDownLatch(NAMES.tally).trySetCount(PLENTY),
      client.getCountDownLatch(NAMES.gate).trySetCount(1),
    ]),
  );

export const openGate = (topology: Topology): Promise<unknown> =>
  withClient(topology, (client) => client.getCountDownLatch(NAMES.gate).countDown());

async function readCounts(client: Client): Promise<Ending['counts']> {
  const { leased, expirable, counted, tally } = NAMES;
  return [
    { name: leased, initial: PERMITS, final: await client.getSemaphore(leased).availablePermits() },
    {
      name: expirable,
      initial: PERMITS,
      final: await client.getPermitExpirableSemaphore(expirable).availablePermits(),
    },
    { name: counted, initial: PLENTY, final: await client.getSemaphore(counted).availablePermits() },
    { name: tally, initial: PLENTY, final: await client.getCountDownLatch(tally).getCount() },
  ];
}

async function unexpectedKeys(topologies: Topology[]): Promise<string[]> {
  const primaries = (await Promise.all(topologies.map((topology) => topology.primaries()))).flat();
  const keys = (await Promise.all(primaries.map(({ admin }) => admin.keys('*')))).flat();
  return keys.filter((key) => !COUNTERS.includes(key) && !MAY_REMAIN.test(key));
}

/** Gives the leases of killed workers time to end. */
export function readRemains(
  topology: Topology,
  voters: Topology[],
): Promise<Pick<Ending, 'counts' | 'leftoverKeys'>> {
  return withClient(topology, async (client) => {
    // Reading a count reclaims lapsed permits, so it comes first.
    const read = async () => ({
      counts: await readCounts(client),
      leftoverKeys: await unexpectedKeys([topology, ...voters]),
    });
    const readClean = async () => {
      const remains = await read();
      if (remains.leftoverKeys.length > 0) throw new Error('Keys remain.');
      return remains;
    };
    return eventually(readClean, SETTLING_TIME).catch(read);
  });
}
