// Sets the shared objects up, and reads what has become of them after a run.
import { createRequire } from 'node:module';
import type * as Latchwork from 'latchwork';
import { type Topology, eventually } from '../dev/topologies.js';
import type { Ending } from './history.js';
import { NAMES, PERMITS, PLENTY, ROUND_PREFIX } from './objects.js';

type Client = ReturnType<typeof Latchwork.createClient>;
type Remains = Pick<Ending, 'counts' | 'leftoverKeys'>;

/** Longer than any lease, and than the life of a dead waiter's queue entry. */
const SETTLING_TIME = 35_000;
const SEMAPHORES = [NAMES.leased, NAMES.expirable, NAMES.counted];

/** Counters, a semaphore's records other than its leases, and records of the library's own that expire. */
function mayRemain(key: string, ttl: number): boolean {
  if ([...SEMAPHORES, NAMES.tally].includes(key) || key.startsWith('redisson_lock_token:')) return true;
  if (key === NAMES.limiter || key.startsWith(`{${NAMES.limiter}}:`)) return ttl !== -1;
  if (key.startsWith(ROUND_PREFIX)) return ttl !== -1;
  if (!key.startsWith('latchwork_') || key.startsWith('latchwork_leases:')) return false;
  return ttl !== -1 || SEMAPHORES.some((name) => key.endsWith(`:{${name}}`));
}

async function readCounts(client: Client): Promise<Ending['counts']> {
  const semaphore = async (
    name: string,
    permits: number,
    get: 'getSemaphore' | 'getPermitExpirableSemaphore',
  ) => {
    const final = await client[get](name, { permits }).availablePermits();
    return { name, kind: 'semaphore' as const, initial: permits, final };
  };
  const tally = await client.getCountDownLatch(NAMES.tally).getCount();
  return [
    await semaphore(NAMES.leased, PERMITS, 'getSemaphore'),
    await semaphore(NAMES.expirable, PERMITS, 'getPermitExpirableSemaphore'),
    await semaphore(NAMES.counted, PLENTY, 'getSemaphore'),
    { name: NAMES.tally, kind: 'latch', initial: PLENTY, final: tally },
  ];
}

export class SharedObjects {
  constructor(
    /** The path of the build that the workers run. */
    private readonly library: string,
    private readonly topology: Topology,
    private readonly voters: Topology[],
  ) {}

  setLatches(names = [NAMES.tally, NAMES.gate]): Promise<void> {
    return this.withClient(async (client) => {
      if (names.includes(NAMES.gate)) await client.getCountDownLatch(NAMES.gate).trySetCount(1);
      if (!names.includes(NAMES.tally)) return;
      // A replica that was promoted during a restart may still have the old count.
      await client.getCountDownLatch(NAMES.tally).delete();
      await client.getCountDownLatch(NAMES.tally).trySetCount(PLENTY);
    });
  }

  openGate(): Promise<unknown> {
    return this.withClient((client) => client.getCountDownLatch(NAMES.gate).countDown());
  }

  /** Gives the leases of killed workers time to end. */
  readRemains(): Promise<Remains> {
    return this.withClient((client) => {
      // Reading a count reclaims lapsed permits, so it comes first.
      const read = async (): Promise<Remains> => ({
        counts: await readCounts(client),
        leftoverKeys: await this.unexpectedKeys(),
      });
      const readClean = async (): Promise<Remains> => {
        const remains = await read();
        if (remains.leftoverKeys.length > 0) throw new Error('Keys remain.');
        return remains;
      };
      return eventually(readClean, SETTLING_TIME).catch(read);
    });
  }

  private async unexpectedKeys(): Promise<string[]> {
    const unexpected: string[] = [];
    for (const topology of [this.topology, ...this.voters]) {
      for (const { admin } of await topology.primaries()) {
        const keys = await admin.keys('*');
        const ttls = await Promise.all(keys.map((key) => admin.pttl(key)));
        unexpected.push(...keys.filter((key, index) => !mayRemain(key, ttls[index]!)));
      }
    }
    return unexpected;
  }

  private withClient<T>(use: (client: Client) => Promise<T>): Promise<T> {
    const { createClient } = createRequire(import.meta.url)(this.library) as typeof Latchwork;
    const client = createClient({ redis: this.topology.redis });
    return use(client).finally(() => client.close());
  }
}
