// The order among waiting clients, which Redis keeps. turn.lua explains it.
import { tagged } from '../../redis/keys.js';
import { PUBLISH, TIME } from '../../redis/scripts/parts.js';
import { luaPart } from '../../redis/scripts/script.js';
import announce from './announce.lua';
import line from './line.lua';
import turn from './turn.lua';

const TURN_PREFIX = 'latchwork_turn:';

export const TURN = luaPart(turn);
export const LINE = luaPart(line, TURN, TIME);
export const ANNOUNCE = luaPart(announce, TURN, PUBLISH);

/** The key that says which client has the turn, and the channel that announces it. */
export function turnOf(key: string): string {
  return TURN_PREFIX + tagged(key);
}

export function isTurnChannel(channel: string): boolean {
  return channel.startsWith(TURN_PREFIX);
}
