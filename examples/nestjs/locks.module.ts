import { type BeforeApplicationShutdown, Inject, Module } from '@nestjs/common';
import { createClient, type Client } from 'latchwork';

export const LOCKS = Symbol('Latchwork client');

@Module({
  providers: [
    {
      provide: LOCKS,
      useFactory: () => createClient({ redis: process.env.REDIS_URL, keyPrefix: process.env.KEY_PREFIX }),
    },
  ],
  exports: [LOCKS],
})
export class LocksModule implements BeforeApplicationShutdown {
  constructor(@Inject(LOCKS) private readonly client: Client) {}

  // Before Nest closes the HTTP server, which would wait for the requests that wait for a lock.
  async beforeApplicationShutdown(): Promise<void> {
    await this.client.close({ grace: '20s' });
  }
}
