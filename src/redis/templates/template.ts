// What every form of the `redis` option comes down to.
import { type NatMap, Redis, type RedisOptions } from 'ioredis';
import type { LoginFields } from '../connection/login.js';

/** How to connect to one server, or to find one through Sentinel. */
export interface ServerTemplate {
  readonly options: RedisOptions;
  /** Reads the application's object anew. A URL has none, since it cannot change. */
  readonly readLogin?: () => LoginFields | Promise<LoginFields>;
}

export interface ClusterTemplate {
  readonly seeds: ServerTemplate[];
  readonly natMap: NatMap | undefined;
  readonly keyPrefix: string;
}

export type Template = ServerTemplate | ClusterTemplate;

/** No message here shows a value, since any may hold a password. */
export function badTarget(): TypeError {
  return new TypeError(
    'redis must be a redis://, rediss://, valkey:// or valkeys:// URL, the path of a socket, ' +
      'or a client, a cluster or the options of ioredis or node-redis',
  );
}

/** A key that nothing reads would leave the client on localhost, or in database 0, where it excludes nobody. */
export function checkKeys(options: object, known: readonly string[], library: string): void {
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  if (unknown === undefined) return;
  const key = /^\w{1,40}$/.test(unknown) ? `"${unknown}"` : 'a key';
  throw new TypeError(`redis has ${key}, which is not among ${library}`);
}

export function parseUrl(url: unknown, defaults?: RedisOptions): RedisOptions {
  if (typeof url !== 'string' || !/^((redis|valkey)s?:\/\/|\/)/.test(url)) throw badTarget();
  return parse(url, defaults);
}

/** Lets ioredis parse an address and fill in its defaults, without connecting. */
export function parse(address: string | number | RedisOptions, defaults: RedisOptions = {}): RedisOptions {
  const options = construct(address, { ...defaults, lazyConnect: true });
  const isWhole = (value?: number): boolean => /^\d+$/.test(String(value ?? 0));
  if (!isWhole(options.port) || !isWhole(options.db))
    throw new TypeError('The port and the database in redis must be whole numbers');
  return options;
}

function construct(address: string | number | RedisOptions, defaults: RedisOptions): RedisOptions {
  try {
    if (typeof address === 'number') return new Redis(address, defaults).options;
    if (typeof address === 'object') return new Redis({ ...defaults, ...address, lazyConnect: true }).options;
    return new Redis(address.replace(/^valkey(?=s?:\/\/)/, 'redis'), defaults).options;
  } catch {
    throw badTarget();
  }
}
