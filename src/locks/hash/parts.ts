// The Lua parts that several locks need.
import { STEPS, TIME } from '../../redis/scripts/parts.js';
import { luaPart } from '../../redis/scripts/script.js';
import hash from './hash.lua';
import heartbeats from './heartbeats.lua';
import readers from './readers.lua';

export const HASH = luaPart(hash, TIME);
export const HEARTBEATS = luaPart(heartbeats, STEPS, TIME);
export const READERS = luaPart(readers, HASH);
