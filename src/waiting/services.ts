// Puts one client's parts together, and closes them.
import { ClientClosedError } from '../errors.js';
import type { Grants } from '../leases/grants.js';
import type { Reporter } from '../leases/reporter.js';
import { Shutdown } from '../leases/shutdown.js';
import { ANSWER_TIME } from '../options.js';
import { Subscriber } from '../pubsub/subscriber.js';
import { Store, type StoreSettings } from '../redis/store.js';
import { Alarms } from '../util/alarms.js';
import { now, sleep } from '../util/time.js';
import { Coordinator } from './coordinator.js';
import type { WakeupServices } from './wakeups.js';

const CLOSING_POLL = 5;

/** The parts of one client. Whatever is built on them picks those that it needs. */
export interface Services extends WakeupServices {
  readonly store: Store;
  readonly coordinator: Coordinator;
  readonly grants: Grants;
  readonly shutdown: Shutdown;
}

export function startServices(settings: StoreSettings, reporter: Reporter): Services {
  const { watchdogTimeout, outageTimeout } = settings;
  const store = new Store(settings, reporter);
  const subscriber = new Subscriber(store.transport, reporter);
  const wakeupServices = { alarms: new Alarms(), subscriber, clientId: store.ids.client };
  const coordinator = new Coordinator({ ...wakeupServices, reporter, watchdogTimeout, outageTimeout });
  const { grants } = coordinator;
  store.transport.onInterruption = () => grants.watchdog.renewAll();
  return { ...wakeupServices, store, coordinator, grants, shutdown: new Shutdown() };
}

export async function stopServices(services: Services, grace: number): Promise<void> {
  const { store, coordinator, grants, shutdown, subscriber } = services;
  shutdown.begin();
  coordinator.admitOnly('holders');
  await waitWhile(() => !grants.isEmpty || shutdown.hasDependents, grace);
  coordinator.admitOnly('nobody');
  for (const grant of grants.all()) {
    grant.lose('the client was closed', new ClientClosedError(grant.primitive.name));
  }
  grants.formerHolders.clear();
  // The observer deletes the records of holds and waits that it has published in Redis.
  coordinator.observer?.ring();
  await waitWhile(() => store.transport.progressing, ANSWER_TIME);
  subscriber.close();
  store.transport.close();
}

async function waitWhile(condition: () => boolean, limit: number): Promise<void> {
  const end = now() + limit;
  // A caller that was granted in this tick has yet to take note of it.
  await Promise.resolve();
  while (condition() && now() < end) await sleep(CLOSING_POLL);
}
