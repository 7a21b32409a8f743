import type { Cluster, Redis, RedisOptions } from 'ioredis';
import type { Warner } from '../events.js';
import type { ConnectionOptions } from './connection/connection.js';
import type { Dialer } from './connection/dialer.js';
import { type CredentialsProvider, Login } from './connection/login.js';
import { fromIoredis, fromIoredisCluster, fromIoredisOptions } from './templates/ioredis.js';
import {
  fromNodeRedis,
  fromNodeRedisOptions,
  isNodeRedisOptions,
  type NodeRedisClient,
  type NodeRedisOptions,
} from './templates/node-redis.js';
import { badTarget, parseUrl, type ServerTemplate, type Template } from './templates/template.js';
import { ClusterMap } from './topology/cluster.js';
import { Sentinels } from './topology/sentinel.js';
import { SingleAddress } from './topology/single.js';
import type { Topology } from './topology/topology.js';

/**
 * Where Redis is: a URL, or a client or the options of ioredis (for Sentinel too) or node-redis. A client is only a
 * template, and is never used or closed.
 */
export type RedisTarget = string | RedisOptions | Redis | Cluster | NodeRedisOptions | NodeRedisClient;

export interface TargetSettings {
  readonly redis: RedisTarget;
  readonly credentials?: CredentialsProvider;
  readonly outageTimeout: number;
}

export interface Target {
  readonly topology: Topology;
  /** The template's own `keyPrefix`. */
  readonly keyPrefix: string;
  readonly db: number;
  /** An address that came from neither Sentinel nor Cluster, and so may be a proxy's. */
  readonly plainAddress?: ConnectionOptions;
}

const ADDRESS_KEYS = ['host', 'port', 'path', 'sentinels', 'url', 'socket', 'rootNodes'];

/** An instance of some class counts only if it has an address of its own. A promise, say, has no keys at all. */
function isOptions(target: object): boolean {
  const prototype: unknown = Object.getPrototypeOf(target);
  // Not compared with Object.prototype, of which Jest's sandbox has another.
  const isPlain = prototype === null || Object.getPrototypeOf(prototype) === null;
  return isPlain || ADDRESS_KEYS.some((key) => Object.hasOwn(target, key));
}

function templateOf(target: RedisTarget): Template {
  if (typeof target !== 'object' || target === null) return { options: parseUrl(target) };
  if ('then' in target) throw new TypeError('redis is a promise: await it first');
  // Not `instanceof`: the application's ioredis may be another copy than ours.
  if ('isCluster' in target)
    return target.isCluster ? fromIoredisCluster(target as Cluster) : fromIoredis(target as Redis);
  if ('isOpen' in target) return fromNodeRedis(target as object);
  if (!isOptions(target)) throw badTarget();
  return isNodeRedisOptions(target) ? fromNodeRedisOptions(target as object) : fromIoredisOptions(target);
}

function withLogin(
  { options, readLogin }: ServerTemplate,
  provider?: CredentialsProvider,
): ConnectionOptions {
  if (provider) return { ...options, login: Login.provided(provider, options.username) };
  return readLogin ? { ...options, login: new Login(readLogin) } : options;
}

export function resolveTarget(settings: TargetSettings, dialer: Dialer, warner: Warner): Target {
  const template = templateOf(settings.redis);
  if ('seeds' in template) {
    const { natMap, keyPrefix } = template;
    const seeds = template.seeds.map((seed) => withLogin(seed, settings.credentials));
    if (seeds.length === 0) throw new TypeError('The Cluster needs at least one startup node');
    // Valkey 9 has databases in a cluster too. Every node is dialled with the first seed's settings.
    return { topology: new ClusterMap(seeds, natMap, dialer), keyPrefix, db: seeds[0]!.db ?? 0 };
  }
  const options = withLogin(template, settings.credentials);
  const topology = options.sentinels
    ? new Sentinels({ ...options, name: options.name! }, dialer)
    : new SingleAddress(options, settings.outageTimeout, warner);
  const plainAddress = options.sentinels ? undefined : options;
  return { topology, keyPrefix: String(options.keyPrefix ?? ''), db: options.db ?? 0, plainAddress };
}
