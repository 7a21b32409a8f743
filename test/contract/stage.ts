// One test's view of the contract: parties that contend for one name, and what Redis holds for it.
import { type TestAPI, expect, vi } from 'vitest';
import type { FaultProxy } from '../../dev/proxy.js';
import type { Client, ClientOptions, Resources } from '../support/fixtures.js';
import { uniqueName, until, within } from '../support/helpers.js';
import { type Address, DEFINITIONS, type Kind, type KindName, redisOption } from './kinds.js';
import type { Store } from './store.js';
import type { Order, Report } from './worker.js';

/** A watchdog lease that a hold must survive, even on a busy machine. */
export const LEASE = 1500;
/** A lease that is meant to run out. */
export const SHORT_LEASE = 500;
/** Well under the 5 s safety timer and the 30 s default lease: only a message wakes a waiter this soon. */
export const PROMPTLY = 3000;

export const eventually = (assertion: () => unknown) =>
  vi.waitFor(assertion, { timeout: 10_000, interval: 20 });

export interface Deployment {
  addresses: Address[];
  stores: Store[];
  workerFile: string;
}

export interface Suite {
  test: TestAPI<{ stage: Stage; a: Party; b: Party }>;
  kind: Kind;
  kindName: KindName;
}

/** Stands for one process: a client for each server that the primitive spans. */
export class Party {
  readonly losses: unknown[] = [];
  readonly warnings: string[] = [];

  constructor(
    private readonly kind: Kind,
    private readonly name: string,
    readonly clients: Client[],
  ) {
    for (const client of clients) {
      client.on('lost', (event) => this.losses.push(event));
      client.on('warning', ({ code }) => this.warnings.push(code));
    }
  }

  get client() {
    return this.clients[0];
  }

  /** A new object for the primitive under test. */
  subject(options?: { reentrant?: boolean }, name = this.name) {
    return this.kind.make(this.clients, name, options);
  }

  /** A new object that excludes the subject: the write lock for a read lock, else the same again. */
  rival() {
    return (this.kind.rival ?? this.kind.make)(this.clients, this.name);
  }

  async close(options?: Parameters<Client['close']>[0]) {
    await Promise.all(this.clients.map((client) => client.close(options)));
  }
}

export class Stage {
  readonly name = uniqueName();
  private readonly kind: Kind;
  private readonly addresses: Address[];
  readonly stores: Store[];

  constructor(
    private readonly kindName: KindName,
    private readonly deployment: Deployment,
    private readonly start: Resources,
  ) {
    this.kind = DEFINITIONS[kindName];
    this.addresses = deployment.addresses.slice(0, this.kind.servers ?? 1);
    this.stores = deployment.stores.slice(0, this.addresses.length);
  }

  get hashes() {
    return this.kind.hashes?.(this.name) ?? [this.name];
  }

  party(options: ClientOptions = {}, addresses = this.addresses) {
    const clients = addresses.map((address) =>
      this.start.client({ ...options, redis: redisOption(address) }),
    );
    return new Party(this.kind, this.name, clients);
  }

  /** A party behind proxies. It has been through one cycle, so it is connected and its scripts are loaded. */
  async proxied(options: ClientOptions = {}) {
    const proxies = await Promise.all(
      this.addresses.map((url) => this.start.proxy(Number(new URL(url as string).port))),
    );
    const urls = proxies.map((proxy) => proxy.url);
    const party = this.party(options, urls);
    const warmUp = uniqueName('warm-up');
    await party.subject({}, warmUp).withLock(() => {});
    await this.expectNothingLeft(warmUp);
    const links = <T>(act: (proxy: FaultProxy) => T) => proxies.map(act);
    return { party, links, urls };
  }

  /** Matches a request that runs a script on this name. */
  readonly script = (request: string) => /eval/i.test(request) && request.includes(this.name);

  /** A party in a process of its own. */
  worker(scenario: Order['scenario'], options: ClientOptions = {}, extra: Partial<Order> = {}) {
    const { kindName: kind, name, addresses } = this;
    const order: Order = { scenario, kind, name, addresses, options, ...extra };
    const child = this.start.child<Report>(this.deployment.workerFile, { args: [JSON.stringify(order)] });
    return Object.assign(child, { said: (report: Report) => child.next((message) => message === report) });
  }

  /** Resolves once a waiter listens for a release. */
  async someoneWaits() {
    await until(async () => (await this.everywhere((store) => store.channels(this.name))).length > 0);
  }

  async everywhere<T>(ask: (store: Store) => Promise<T>) {
    return (await Promise.all(this.stores.map(ask))).flat();
  }

  async erase() {
    await this.everywhere((store) => store.erase(this.name));
  }

  async expectStoredCount(count: number) {
    for (const hash of this.hashes) {
      await eventually(async () => {
        const counts = await this.everywhere((store) => store.holdCounts(hash));
        // A RedLock's holder may have only a majority.
        expect(counts.length).toBeGreaterThan(this.stores.length / 2);
        expect(new Set(counts)).toEqual(new Set([count]));
      });
    }
  }

  async expectHeld(by: Party) {
    expect(await by.rival().tryLock(), 'a second holder got in').toBeNull();
  }

  /** `by` gets in without waiting for any lease, and a second caller does not: no permit was invented. */
  async expectFree(by: Party) {
    const hold = await by.rival().lock({ waitTime: PROMPTLY });
    expect(await by.client.detach(() => by.rival().tryLock()), 'a second holder got in').toBeNull();
    await hold.unlock();
  }

  async expectNothingLeft(name = this.name) {
    await eventually(async () => expect(await this.everywhere((store) => store.leftovers(name))).toEqual([]));
  }
}

export const promptly = <T>(promise: Promise<T>) => within(PROMPTLY, promise);

/** What a promise rejects with. Taken at once, so that an early rejection is not an unhandled one. */
export const failureOf = (promise: Promise<unknown>): Promise<unknown> =>
  promise.then(
    () => 'it did not fail',
    (error) => error,
  );
