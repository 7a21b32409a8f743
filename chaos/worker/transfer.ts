// Workers that pass a fenced lock on. All of them see the latest ticket, as the attempts of a retried job would.
import type { Client } from 'latchwork';
import { NAMES } from '../objects.js';
import type { FencedResource } from '../resource.js';
import type { Flow } from './flow.js';

export async function transferOrAdopt(
  flow: Flow,
  { client, resource }: { client: Client; resource: FencedResource },
): Promise<boolean> {
  // An earlier release.
  if (!client.adopt) return true;
  const names = [NAMES.transferred];
  const ticket = await resource.latestTicket();
  const adopt = async (received: string): Promise<void> => {
    const hold = await client.adopt(received);
    flow.note({ received, adoptedToken: hold.token });
    await flow.work(hold.signal);
    await hold.unlock();
  };
  if (ticket && (await flow.call({ operation: 'adopt', names }, () => adopt(ticket)))) return true;
  return flow.call({ operation: 'transfer', names }, async () => {
    const hold = await client.getFencedLock(NAMES.transferred).tryLock();
    if (!hold) return false;
    await flow.work(hold.signal, { token: hold.token });
    const produced = await hold.transfer({ leaseTime: flow.random.between(50, 6000) });
    flow.note({ produced });
    await resource.postTicket(produced);
  });
}
