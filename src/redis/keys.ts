import { scatters } from './slots.js';

/** `key` as part of the name of a side key or a channel. The braces keep both on one server, as in Redisson. */
export function tagged(key: string): string {
  return key.includes('{') ? key : `{${key}}`;
}

/**
 * The keys of a call that needs only `sideKey`, which is then the last. A migrating Cluster slot may refuse a
 * call with two keys, so `key` is there only if it is needed to find the server.
 */
export function sideKeyOnly(key: string, sideKey: string): string[] {
  return scatters(key) ? [key, sideKey] : [sideKey];
}
