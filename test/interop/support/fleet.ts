// Declares tests that run on every deployment, and gives each its Node and Java parties.
import type { Cluster, Redis } from 'ioredis';
import type { Client } from 'latchwork';
import { expect } from 'vitest';
import { toRedisOption } from '../../../dev/topologies.js';
import {
  type ClientOptions,
  type Resources,
  staysPending,
  test as base,
  uniqueName,
  until,
  within,
} from '../../support/index.js';
import {
  DEPLOYMENT_NAMES,
  type Deployment,
  type DeploymentName,
  LONG_LEASE,
  startDeployment,
} from './deployments.js';
import { type JavaClient, type Jvm, startJvm } from './jvm.js';
import { type Grant, type Kind, PRIMITIVES, type Party, SEMAPHORE_KINDS } from './primitives.js';
import { connectTo } from './raw.js';

export type Side = 'Node' | 'Java';

export const DIRECTIONS: [Side, Side][] = [
  ['Node', 'Java'],
  ['Java', 'Node'],
];

/** Far below the lease, and below Latchwork's safety timer. */
const WAKE_UP_TIME = 1000;

export const woken = <T>(waiting: Promise<T>): Promise<T> => within(WAKE_UP_TIME, waiting);

/** A failed test leaves its waiters behind, and closing their client rejects them. */
export function inBackground<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => {});
  return promise;
}

export class Fleet {
  readonly name: string = uniqueName();
  readonly redis: Redis | Cluster;
  readonly java: JavaClient;
  readonly node: Client;

  constructor(
    readonly deployment: Deployment,
    readonly jvm: Jvm,
    readonly start: Resources,
  ) {
    this.redis = start.own(connectTo(deployment.address), (redis) => redis.disconnect());
    this.java = deployment.java(LONG_LEASE);
    this.node = this.connect();
  }

  connect(options?: ClientOptions): Client {
    return this.start.client({ redis: toRedisOption(this.deployment.address), ...options });
  }

  /** A new owner: a Java thread, or a Latchwork client of its own. */
  party(side: Side, kind: Kind, { name = this.name, lease = LONG_LEASE } = {}): Party {
    return side === 'Java'
      ? PRIMITIVES[kind].java(this.deployment.java(lease), name, lease)
      : PRIMITIVES[kind].node(this.connect({ watchdogTimeout: lease }), name);
  }

  /** Gives a semaphore its permits. Locks need nothing. */
  async prepare(kind: Kind, { name = this.name, permits = 1 } = {}): Promise<void> {
    if (SEMAPHORE_KINDS.includes(kind))
      await PRIMITIVES[kind].javaObject(this.java, name).trySetPermits!(permits);
  }

  /** Resolves once `waiting` has subscribed, tried again and gone to sleep. */
  async asleep(waiting: Promise<unknown>, name = this.name): Promise<void> {
    inBackground(waiting);
    await until(async () => (await this.channels(name)).length > 0);
    expect(await staysPending(waiting, 250)).toBe(true);
  }

  /** Checks that `party` has to wait, and that `release` wakes it. */
  async expectWakeUp(party: Party, release: () => Promise<unknown>, name = this.name): Promise<Grant> {
    const waiting = party.acquire();
    await this.asleep(waiting, name);
    await release();
    return woken(waiting);
  }

  private async channels(name: string): Promise<string[]> {
    const queries = this.deployment.servers.flatMap((server) =>
      ['CHANNELS', 'SHARDCHANNELS'].map((flavour) => server.call('PUBSUB', flavour, `*${name}*`)),
    );
    return (await Promise.all(queries)).flat() as string[];
  }
}

/* eslint-disable no-empty-pattern -- Vitest reads a fixture's dependencies from its first parameter. */
const test = base.extend<{ jvm: Jvm; deployments: Map<DeploymentName, Deployment> }>({
  jvm: [
    async ({}, use) => {
      const jvm = startJvm();
      await use(jvm);
      await jvm.kill();
    },
    { scope: 'worker' },
  ],
  deployments: [
    async ({ jvm }, use) => {
      const started = await Promise.all(DEPLOYMENT_NAMES.map((name) => startDeployment(name, jvm)));
      await use(new Map(DEPLOYMENT_NAMES.map((name, index) => [name, started[index]!])));
      await Promise.all(started.map((deployment) => deployment.stop()));
    },
    { scope: 'worker' },
  ],
});

/** Tests run side by side, except those that keep the processors busy: they ask to be `alone`. */
export function fleetTest(
  title: string,
  run: (fleet: Fleet) => Promise<void>,
  { alone = false, on = DEPLOYMENT_NAMES } = {},
): void {
  for (const where of on) {
    test(`${title}, on ${where}`, { concurrent: !alone }, ({ deployments, jvm, start }) =>
      run(new Fleet(deployments.get(where)!, jvm, start)),
    );
  }
}
