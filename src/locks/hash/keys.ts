// The side keys and channels that locks share with Java, and that inspection reads.
import { tagged } from '../../redis/keys.js';

export const lockChannel = (key: string): string => `redisson_lock__channel:${tagged(key)}`;
export const readWriteChannel = (key: string): string => `redisson_rwlock:${tagged(key)}`;
export const tokenCounter = (key: string): string => `redisson_lock_token:${tagged(key)}`;
export const fairQueue = (key: string): string => `redisson_lock_queue:${tagged(key)}`;
export const heartbeats = (key: string): string => `latchwork_heartbeats:${tagged(key)}`;
export const firstReadMarker = (key: string, owner: string): string =>
  `${tagged(key)}:${owner}:rwlock_timeout:1`;

/** Which holders a lock object is about. The plain, fair and fenced locks of one name are one lock. */
export type Side = 'exclusive' | 'read' | 'write';

/** A lock's id among the primitives of one client. */
export const lockId = (side: Side, name: string): string => side[0] + name;
