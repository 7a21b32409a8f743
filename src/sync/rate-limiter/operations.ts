import { tagged } from '../../redis/keys.js';
import { PUBLISH, RECEIPTS, STEPS, TIME } from '../../redis/scripts/parts.js';
import { luaPart, Script } from '../../redis/scripts/script.js';
import admin from './admin.lua';
import limiter from './limiter.lua';
import log from './log.lua';
import state from './state.lua';
import take from './take.lua';

const script = new Script();
const LIMITER = luaPart(limiter, PUBLISH, RECEIPTS, luaPart(log, STEPS, TIME));
const TAKING = luaPart(take, LIMITER);
const ADMIN = luaPart(admin, LIMITER);

export const TAKE = script.operation('take', TAKING, { grants: true });
export const LEAVE = script.operation('leave', TAKING);
export const AVAILABLE = script.operation('available', ADMIN);
export const TRY_SET_RATE = script.operation('trySetRate', ADMIN, { durable: true });
export const SET_RATE = script.operation('setRate', ADMIN, { durable: true });
export const DELETE = script.operation('delete', ADMIN);
export const STATE = new Script().operation('state', luaPart(state, LIMITER));

export const keysOf = (key: string): string[] => [key, `${tagged(key)}:value`, `${tagged(key)}:permits`];
