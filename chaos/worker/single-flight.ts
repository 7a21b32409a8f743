// Workers that share results. Most call the name of the present second, and the rest an earlier one.
import { randomUUID } from 'node:crypto';
import type { Client } from 'latchwork';
import { KEEP_FOR, NAMES } from '../objects.js';
import type { Flow } from './flow.js';

const PLANNED_FAILURE = 'The origin is down';

export async function singleFlight(flow: Flow, { client }: { client: Client }): Promise<boolean> {
  // An earlier release.
  if (!client.singleFlight) return true;
  const { random } = flow;
  const present = NAMES.flights[Math.floor(Date.now() / 1000) % NAMES.flights.length]!;
  const name = random.percent(70) ? present : random.pick(NAMES.flights);
  return flow.call({ operation: 'singleFlight', names: [name] }, async () => {
    try {
      const received = await client.singleFlight(name, { keepFor: KEEP_FOR }, async ({ signal }) => {
        await flow.work(signal);
        if (random.percent(20)) throw new Error(PLANNED_FAILURE);
        const produced = randomUUID();
        flow.note({ produced });
        return produced;
      });
      flow.note({ received });
    } catch (error) {
      if ((error as Error).message === PLANNED_FAILURE) return false;
      throw error;
    }
  });
}
