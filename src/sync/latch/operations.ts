// The latch's Lua, keys and channel.
import { tagged } from '../../redis/keys.js';
import { PUBLISH, RECEIPTS, TIME } from '../../redis/scripts/parts.js';
import { luaPart, Script } from '../../redis/scripts/script.js';
import { COUNTER } from '../counter.js';
import latchLua from './latch.lua';
import roundLua from './round.lua';
import stateLua from './state.lua';
import witnessLua from './witness.lua';

const round = luaPart(roundLua, TIME, COUNTER);
const latch = luaPart(latchLua, RECEIPTS, PUBLISH, luaPart(witnessLua, round));

const script = new Script();
export const COUNT = script.operation('count', latch);
export const PASS = script.operation('pass', latch, { grants: true });
export const TRY_SET = script.operation('trySet', latch, { durable: true });
export const COUNT_DOWN = script.operation('countDown', latch, { durable: true, givesBack: true });
export const FAIL = script.operation('fail', latch, { durable: true, givesBack: true });
export const DELETE = script.operation('delete', latch, { durable: true });
export const STATE = new Script().operation('state', luaPart(stateLua, round));

export function keysOf(key: string): string[] {
  const tag = tagged(key);
  return [key, `latchwork_round:${tag}`, `latchwork_notes:${tag}`, `latchwork_witness:${tag}`];
}

export function channelOf(key: string): string {
  return `redisson_countdownlatch__channel__{${key}}`;
}
