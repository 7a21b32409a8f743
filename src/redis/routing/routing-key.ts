import type { Call } from '../call.js';
import { tagged } from '../keys.js';
import { scatters } from '../slots.js';

/**
 * The key by which a proxy must route a call. A proxy may ignore hash tags, so a call that names only a side key goes
 * by its object's own key, like all the others that touch that side key.
 */
export function routingKeyOf({ objectName, keys }: Call, keyPrefix: string): string {
  const own = keyPrefix + objectName;
  return !scatters(own) && keys[0]!.includes(tagged(own)) ? own : keys[0]!;
}
