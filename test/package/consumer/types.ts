import { Redis } from 'ioredis';
import { createClient, DistributedLock, type Hold, LockLostError } from 'latchwork';

const client = createClient({ redis: new Redis({ lazyConnect: true }), watchdogTimeout: '10s' });
client.on('lost', ({ name, error }) => console.log(name.length, error instanceof LockLostError));

export class Shop {
  @DistributedLock({ client, name: (item: string) => `stock:${item}` })
  async buy(item: string): Promise<number> {
    await using hold: Hold = await client.getFencedLock(item).lock({ waitTime: '3s' });
    // @ts-expect-error -- There is no such option.
    await client.getLock(item).tryLock({ timeout: 5 });
    return client.getLock(item).withLock(() => Number(hold.signal.aborted));
  }
}
