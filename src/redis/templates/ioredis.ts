import { type Cluster, type ClusterNode, Redis, type RedisOptions } from 'ioredis';
import { checkKeys, type ClusterTemplate, parse, type ServerTemplate } from './template.js';

/** Those of ioredis 5.3 to 6.2. A later release's are known by their defaults. */
const OPTIONS = `host port path family tls db username password keyPrefix connectionName Connector
  connectTimeout disconnectTimeout commandTimeout socketTimeout blockingTimeout blockingTimeoutGrace keepAlive noDelay
  retryStrategy reconnectOnError maxRetriesPerRequest maxLoadingRetryTime lazyConnect autoResubscribe
  autoResendUnfulfilledCommands enableOfflineQueue offlineQueue commandQueue enableReadyCheck enableAutoPipelining
  autoPipeliningIgnoredCommands readOnly monitor stringNumbers protocol replyMapping scripts himportFieldsets
  showFriendlyErrorStack disableClientInfo clientInfoTag maintNotifications maintEndpointType
  maintRelaxedCommandTimeout maintRelaxedSocketTimeout name role sentinels sentinelUsername sentinelPassword sentinelTLS
  enableTLSForSentinelMode sentinelRetryStrategy sentinelReconnectStrategy sentinelCommandTimeout
  sentinelMaxConnections preferredSlaves natMap updateSentinels failoverDetector`.split(/\s+/);

export function fromIoredisOptions(options: RedisOptions): ServerTemplate {
  const { defaultOptions = {} } = Redis as unknown as { defaultOptions?: object };
  checkKeys(options, [...OPTIONS, ...Object.keys(defaultOptions)], "ioredis's options");
  if (options.sentinels && !(options.sentinels.length > 0 && options.name)) {
    throw new TypeError('Sentinel options need a name and at least one sentinel');
  }
  return {
    options: parse(options),
    readLogin: () => ({ username: options.username, password: options.password }),
  };
}

export function fromIoredis(client: Redis): ServerTemplate {
  return {
    options: { ...client.options, db: client.condition?.select ?? client.options.db },
    readLogin: () => ({ username: client.options.username, password: client.options.password }),
  };
}

export function fromIoredisCluster(cluster: Cluster): ClusterTemplate {
  const { redisOptions, natMap, keyPrefix = '' } = cluster.options;
  const { startupNodes = [] } = cluster as unknown as { startupNodes?: ClusterNode[] };
  const seeds = startupNodes.map((node): ServerTemplate => {
    const own = parse(node);
    return {
      options: parse(node, redisOptions),
      readLogin: () => ({
        username: own.username ?? cluster.options.redisOptions?.username,
        password: own.password ?? cluster.options.redisOptions?.password,
      }),
    };
  });
  return { seeds, natMap, keyPrefix: String(keyPrefix) };
}
