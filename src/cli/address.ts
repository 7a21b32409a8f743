import { isIP } from 'node:net';
import { checkServerIdentity, type ConnectionOptions } from 'node:tls';
import { Cluster, type RedisOptions } from 'ioredis';
import type { Flags } from './arguments.js';
import { CliError } from './exit-codes.js';

const DEFAULT_URL = 'redis://127.0.0.1';
const REDIS_PORT = 6379;
const SENTINEL_PORT = 26379;
const URL_PARAMETERS = ['db', 'family', 'username', 'password', 'sentinelUsername', 'sentinelPassword'];

export interface Address {
  redis: RedisOptions | Cluster;
  /** What no message may show. */
  passwords: string[];
}

export function resolveAddress(flags: Flags): Address {
  const { url = process.env.REDIS_URL ?? DEFAULT_URL, cluster, sentinel } = flags;
  // Most likely a secret that was not filled in. A lock on localhost would exclude no other host.
  if (url === '' && flags.url === undefined)
    throw new CliError('USAGE', 'REDIS_URL is empty. Set it, or unset it to use 127.0.0.1:6379.');
  const options = parseUrl(url);
  const tls = options.tls && tlsOptions(options.host ?? '', flags);
  if (tls) options.tls = tls;
  else if (flags['tls-servername'] !== undefined)
    throw new CliError('USAGE', '--tls-servername needs a rediss:// or valkeys:// URL.');
  const passwords = [options.password, options.sentinelPassword].filter(
    (password) => typeof password === 'string',
  );
  if (!cluster && sentinel === undefined) return { redis: options, passwords };

  const { host, port, path, ...login } = options;
  if (cluster && sentinel !== undefined)
    throw new CliError('USAGE', 'Give --cluster or --sentinel, not both.');
  if (path) throw new CliError('USAGE', '--cluster and --sentinel need a host and port, not a socket.');
  if (cluster) {
    const redis = new Cluster([{ host, port: port ?? REDIS_PORT }], {
      lazyConnect: true,
      redisOptions: login,
      // Certificates name the host, so it must not be swapped for its IP address.
      dnsLookup: (hostname, resolved) => resolved(null, hostname),
    });
    return { redis, passwords };
  }
  if (!sentinel) throw new CliError('USAGE', '--sentinel takes the name of a master.');
  const sentinels = [{ host, port: port ?? SENTINEL_PORT }];
  const sentinelTls = tls && { sentinelTLS: tls, enableTLSForSentinelMode: true };
  return { redis: { ...login, ...sentinelTls, sentinels, name: sentinel }, passwords };
}

function tlsOptions(
  host: string,
  { cluster, sentinel, 'tls-servername': servername }: Flags,
): ConnectionOptions {
  if (servername !== undefined) {
    if (!/^[\w.-]+$/.test(servername) || isIP(servername))
      throw new CliError('USAGE', '--tls-servername takes a host name.');
    return { servername };
  }
  if (!cluster && sentinel === undefined) return isIP(host) ? {} : { servername: host };
  // Some services announce nodes by IP address, with a certificate for the URL's host. Others give each its own.
  return {
    checkServerIdentity: (node, certificate) =>
      checkServerIdentity(node, certificate) && checkServerIdentity(host, certificate),
  };
}

function parseUrl(text: string): RedisOptions {
  if (/^\/[^/]/.test(text)) return { path: text };
  try {
    return optionsOf(new URL(text));
  } catch {
    // The cause is dropped because it quotes the URL.
    throw new CliError(
      'USAGE',
      'The Redis URL is not valid. It starts with redis://, rediss://, valkey:// or valkeys://, may end in /DATABASE, ' +
        'and has any / ? # or % in its password percent-encoded.',
    );
  }
}

/** Strict, because a raw / ? or # in a password moves parts of it into the host, path, query or fragment. */
function optionsOf(url: URL): RedisOptions {
  const query = Object.fromEntries(url.searchParams);
  const { db = url.pathname.slice(1), family = '', ...logins } = query;
  const wellFormed =
    /^(redis|valkey)s?:$/.test(url.protocol) &&
    url.hostname !== '' &&
    url.hash === '' &&
    /^\/?\d*$/.test(url.pathname) &&
    /^\d*$/.test(db + family) &&
    Object.keys(query).every((parameter) => URL_PARAMETERS.includes(parameter));
  if (!wellFormed) throw new TypeError('Not a Redis URL');
  return {
    host: url.hostname.replace(/^\[|\]$/g, ''),
    db: Number(db),
    family: Number(family),
    ...(url.port && { port: Number(url.port) }),
    ...(url.username && { username: decodeURIComponent(url.username) }),
    ...(url.password && { password: decodeURIComponent(url.password) }),
    ...(/^(rediss|valkeys):$/.test(url.protocol) && { tls: {} }),
    ...logins,
  };
}
