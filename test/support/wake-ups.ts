import { describe, expect } from 'vitest';
import { inNewFlow, staysPending, test, within } from './index.js';
import { promptly, subscribed } from './primitives.js';

interface Scenario {
  /** Makes `wait` block, and gives the function that lets it through. */
  block(client, name: string): Promise<() => Promise<unknown>>;
  wait(client, name: string): Promise<unknown>;
}

/** The ways to miss a message, for objects that have no lease whose end would wake a waiter anyway. */
export function describeWakeUps({ block, wait }: Scenario) {
  async function setUp({ client, connect, proxy, name }) {
    const unblock = await block(client, name);
    return { unblock, waiting: inNewFlow(() => wait(connect({ redis: proxy.url }), name)) };
  }

  describe.concurrent('a waiter that missed the message', () => {
    test('proceeds once its subscription is live', async ({ client, connect, proxy, name }) => {
      const subscription = proxy.holdRequest(/subscribe/i);
      const { unblock, waiting } = await setUp({ client, connect, proxy, name });
      await subscription.caught;
      await unblock();
      await subscription.deliver();
      expect(await promptly(waiting)).toBeTruthy();
    });

    test('proceeds once its subscriber has reconnected', async ({ client, connect, proxy, redis, name }) => {
      const { unblock, waiting } = await setUp({ client, connect, proxy, name });
      await subscribed(redis, name);
      expect(await staysPending(waiting)).toBe(true);
      proxy.cut('subscriber');
      await unblock();
      proxy.heal();
      expect(await promptly(waiting)).toBeTruthy();
    });

    test('proceeds though its subscriber stays silent', async ({ client, connect, proxy, redis, name }) => {
      const { unblock, waiting } = await setUp({ client, connect, proxy, name });
      await subscribed(redis, name);
      expect(await staysPending(waiting)).toBe(true);
      proxy.blackHole('subscriber');
      await unblock();
      expect(await within(12_000, waiting)).toBeTruthy();
      proxy.heal();
    });
  });
}
