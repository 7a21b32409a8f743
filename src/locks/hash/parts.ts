// The Lua parts that several locks need.
import { STEPS, TIME } from '../../redis/scripts/parts.js';
import { luaPart } from '../../redis/scripts/script.js';
import hash from './hash.lua';
import heartbeats from './heartbeats.lua';
import onHash from './on-hash.lua';
import readers from './readers.lua';

export const ON_HASH = luaPart(onHash);
export const HASH = luaPart(hash, TIME, ON_HASH);
export const HEARTBEATS = luaPart(heartbeats, STEPS, TIME);
export const READERS = luaPart(readers, HASH);
