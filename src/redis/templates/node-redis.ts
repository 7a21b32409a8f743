// node-redis's clients and options, put in ioredis's terms. The package itself is never loaded.
import type { NatMap, RedisOptions } from 'ioredis';
import { noop } from '../../util/noop.js';
import type { LoginFields } from '../connection/login.js';
import {
  checkKeys,
  type ClusterTemplate,
  parse,
  parseUrl,
  type ServerTemplate,
  type Template,
} from './template.js';

/** What node-redis's `createClient` or `createCluster` takes. Its other options are accepted too. */
export interface NodeRedisOptions {
  /** The server's URL. */
  url?: string;
  /** The address, and settings for TLS. */
  socket?: object;
  /** The ACL user. */
  username?: string;
  /** It is read for each new connection. */
  password?: string;
  /** It is asked for each new connection. */
  credentialsProvider?: object;
  /** The database's number. */
  database?: number;
  /** Some nodes of a cluster. */
  rootNodes?: object[];
  /** What a cluster's nodes have in common. */
  defaults?: object;
}

/** What node-redis's `createClient` or `createCluster` gives. */
export interface NodeRedisClient {
  /** It need not be. */
  readonly isOpen: boolean;
}

type Provider =
  | { credentials(): Promise<LoginFields> }
  | { subscribe(listener: object): Promise<[LoginFields, { dispose(): void }]> };

interface Options extends NodeRedisOptions {
  socket?: Pick<RedisOptions, 'host' | 'port' | 'path' | 'family' | 'connectTimeout'> & { tls?: boolean };
  credentialsProvider?: Provider;
  name?: string;
  keyPrefix?: string | Buffer;
  rootNodes?: Options[];
  defaults?: Options;
  nodeAddressMap?: NatMap;
}

const words = (text: string): string[] => text.split(/\s+/);

/** Any of these tells node-redis's options from ioredis's. */
const OWN_OPTIONS =
  words(`url socket database credentialsProvider rootNodes RESP modules functions unstableResp3
  commandsQueueMaxLength disableOfflineQueue readonly legacyMode isolationPoolOptions pingInterval commandOptions
  clientSideCache himportRegistry cacheTypeMapping emitInvalidate metrics`);
const OPTIONS = OWN_OPTIONS.concat(
  words(`username password name keyPrefix scripts disableClientInfo clientInfoTag maintNotifications
    maintEndpointType maintRelaxedCommandTimeout maintRelaxedSocketTimeout`),
);
const CLUSTER_OPTIONS = words(`rootNodes defaults nodeAddressMap keyPrefix minimizeConnections useReplicas
  maxCommandRedirections topologyRefreshOnReconnectionAttemptStrategy RESP modules functions scripts unstableResp3
  commandOptions clientSideCache himportRegistry`);
const TLS_OPTIONS =
  words(`ca cert key pfx passphrase crl servername rejectUnauthorized checkServerIdentity requestCert
  minVersion maxVersion ciphers ecdhCurve sigalgs secureContext secureOptions secureProtocol ALPNProtocols`);
const SOCKET_OPTIONS = TLS_OPTIONS.concat(
  words(`host port path family tls connectTimeout socketTimeout reconnectStrategy noDelay keepAlive
    keepAliveInitialDelay autoSelectFamily autoSelectFamilyAttemptTimeout`),
);

export function isNodeRedisOptions(options: object): boolean {
  return OWN_OPTIONS.some((key) => key in options);
}

export function fromNodeRedisOptions(options: Options): Template {
  const { rootNodes, defaults = {} } = options;
  if (rootNodes) checkKeys(options, CLUSTER_OPTIONS, "node-redis's options for a cluster");
  for (const server of rootNodes ? [...rootNodes, defaults] : [options]) {
    checkKeys(server, OPTIONS, "node-redis's options, though other keys are");
    checkKeys(server.socket ?? {}, SOCKET_OPTIONS, "node-redis's options for a socket");
    // Most likely a variable that was not set.
    if ('url' in server && !server.url && !server.socket) throw new TypeError('The url in redis is empty');
  }
  return rootNodes ? clusterOf(options) : serverOf(options);
}

export function fromNodeRedis(client: { options?: Options; _options?: Options }): Template {
  if (client._options?.rootNodes) return clusterOf(client._options);
  if ('options' in client && 'select' in client) return serverOf(client.options ?? {});
  throw new TypeError(
    "redis cannot be node-redis's pool or Sentinel client, which hide their options. " +
      "Pass the pool's options, or { name, sentinels } as for ioredis",
  );
}

function clusterOf({
  rootNodes = [],
  defaults = {},
  nodeAddressMap,
  keyPrefix = '',
}: Options): ClusterTemplate {
  const seeds = rootNodes.map((node): ServerTemplate => {
    const merged = (): Options => ({ ...defaults, ...node, socket: { ...defaults.socket, ...node.socket } });
    return { options: serverOf(merged()).options, readLogin: () => loginOf(merged()) };
  });
  return { seeds, natMap: nodeAddressMap, keyPrefix: String(keyPrefix) };
}

function serverOf(given: Options): ServerTemplate {
  const { url, socket = {}, database: db, username, name: connectionName, keyPrefix = '' } = given;
  const { host, port, path, family, connectTimeout } = socket;
  const secure = socket.tls || /^(rediss|valkeys):/.test(url ?? '');
  const tls = Object.fromEntries(Object.entries(socket).filter(([key]) => TLS_OPTIONS.includes(key)));
  const options = { host, port, path, family, connectTimeout, db, username, connectionName };
  const settings = { ...options, keyPrefix: String(keyPrefix), ...(secure && { tls }) };
  // As in node-redis, the URL wins. A client has copied a unix: URL's parts into its other options.
  return {
    options: url && !path ? parseUrl(url, settings) : parse(settings),
    readLogin: () => loginOf(given),
  };
}

async function loginOf({
  credentialsProvider: provider,
  url,
  socket,
  ...own
}: Options): Promise<LoginFields> {
  if (!provider) {
    const inUrl = url && !socket?.path ? parseUrl(url) : {};
    return { username: inUrl.username || own.username, password: inUrl.password || own.password };
  }
  if ('credentials' in provider) return await provider.credentials();
  const [current, subscription] = await provider.subscribe({ onNext: noop, onError: noop });
  subscription.dispose();
  return current;
}
