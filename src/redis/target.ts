import { type Cluster, type ClusterNode, Redis, type RedisOptions } from 'ioredis';
import type { Warner } from '../events.js';
import { ClusterMap } from './topology/cluster.js';
import type { Dialer } from './connection/dialer.js';
import { Sentinels } from './topology/sentinel.js';
import { SingleAddress } from './topology/single.js';
import type { Topology } from './topology/topology.js';

/**
 * Where Redis is: a URL, ioredis options (for Sentinel too), or an ioredis instance. An instance is only a
 * template, and is never used or closed.
 */
export type RedisTarget = string | RedisOptions | Redis | Cluster;

export interface Target {
  readonly topology: Topology;
  /** ioredis's own `keyPrefix`. */
  readonly keyPrefix: string;
  readonly db: number;
}

// The value is left out of the message because it may hold a password.
const BAD_TARGET =
  'redis must be a redis:// or rediss:// URL, the path of a socket, ioredis options, or an ioredis Redis or Cluster';

/** Lets ioredis parse an address and fill in its defaults, without connecting. */
function parse(address: ClusterNode | RedisOptions, defaults: RedisOptions = {}): RedisOptions {
  const options = { ...defaults, lazyConnect: true } as const;
  try {
    if (typeof address === 'string') return new Redis(address, options).options;
    if (typeof address === 'number') return new Redis(address, options).options;
    return new Redis({ ...options, ...address, lazyConnect: true }).options;
  } catch {
    throw new TypeError(BAD_TARGET);
  }
}

function optionsOf(target: Exclude<RedisTarget, Cluster>): RedisOptions {
  if (typeof target === 'string') {
    if (!/^(rediss?:\/\/|\/)/.test(target)) throw new TypeError(BAD_TARGET);
    return parse(target);
  }
  if (typeof target !== 'object' || target === null) throw new TypeError(BAD_TARGET);
  // Not `instanceof`: the application's ioredis may be another copy than ours.
  if ('isCluster' in target) return { ...target.options, db: target.condition?.select ?? target.options.db };
  // Another driver's client, or its `url` option, would otherwise silently mean localhost.
  if (Array.isArray(target) || ['url', 'href', 'connect'].some((field) => field in target)) {
    throw new TypeError(BAD_TARGET);
  }
  if (target.sentinels && !(target.sentinels.length > 0 && target.name)) {
    throw new TypeError('Sentinel options need a name and at least one sentinel');
  }
  return parse(target);
}

function isCluster(target: RedisTarget): target is Cluster {
  return (target as Cluster | null)?.isCluster === true;
}

export function resolveTarget(
  target: RedisTarget,
  dialer: Dialer,
  outageTimeout: number,
  warner: Warner,
): Target {
  if (isCluster(target)) {
    const { redisOptions, natMap, keyPrefix = '' } = target.options;
    const { startupNodes } = target as unknown as { startupNodes: ClusterNode[] };
    if (!(startupNodes?.length > 0)) throw new TypeError('The Cluster needs at least one startup node');
    const seeds = startupNodes.map((node) => parse(node, redisOptions));
    return { topology: new ClusterMap(seeds, natMap, dialer), keyPrefix: String(keyPrefix), db: 0 };
  }
  const options = optionsOf(target);
  const topology = options.sentinels
    ? new Sentinels({ ...options, name: options.name! }, dialer)
    : new SingleAddress(options, outageTimeout, warner);
  return { topology, keyPrefix: String(options.keyPrefix ?? ''), db: options.db ?? 0 };
}
