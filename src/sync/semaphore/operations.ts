// The Lua of both semaphores.
import { PUBLISH, RECEIPTS, TIME } from '../../redis/scripts/parts.js';
import { luaPart, Script } from '../../redis/scripts/script.js';
import { ANNOUNCE, LINE } from '../../waiting/line/line.js';
import { COUNTER } from '../counter.js';
import adminLua from './admin.lua';
import endLeaseLua from './end-lease.lua';
import leaseLua from './lease.lua';
import permitsLua from './permits.lua';
import unownedLua from './unowned.lua';
import withdrawLua from './withdraw.lua';

const permits = luaPart(permitsLua, TIME, PUBLISH, ANNOUNCE, COUNTER);
const withdraw = luaPart(withdrawLua, permits, LINE);
const lease = luaPart(leaseLua, withdraw);
const endLease = luaPart(endLeaseLua, permits);
const unowned = luaPart(unownedLua, RECEIPTS, withdraw);
const admin = luaPart(adminLua, RECEIPTS, endLease);

const script = new Script();
export const TAKE = script.operation('take', unowned, { grants: true });
export const UNTAKE = script.operation('untake', unowned, { durable: true, givesBack: true });
export const LEASE = script.operation('lease', lease, { grants: true });
export const RENEW = script.operation('renew', lease, { durable: true, urgent: true });
export const CHECK = script.operation('renew', lease, { urgent: true });
export const END_LEASE = script.operation('endLease', endLease, { givesBack: true });
export const LEAVE = script.operation('leave', withdraw);
export const AVAILABLE = script.operation('available', admin);
export const ACQUIRED = script.operation('acquired', admin);
export const ADD = script.operation('add', admin, { durable: true, givesBack: true });
export const REVOKE = script.operation('revoke', admin, { durable: true, givesBack: true });
export const TRY_SET = script.operation('trySet', admin, { durable: true });
export const SET = script.operation('set', admin, { durable: true });
export const DRAIN = script.operation('drain', admin, { grants: true });
export const DELETE = script.operation('delete', admin, { durable: true });
