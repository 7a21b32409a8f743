// The Lua of both semaphores.
import { PUBLISH, RECEIPTS, STEPS, TIME } from '../../redis/scripts/parts.js';
import { luaPart, Script } from '../../redis/scripts/script.js';
import { ANNOUNCE, LINE } from '../../waiting/line/line.js';
import { COUNTER } from '../counter.js';
import adminLua from './admin.lua';
import byIdLua from './by-id.lua';
import endLeaseLua from './end-lease.lua';
import leaseLua from './lease.lua';
import permitsLua from './permits.lua';
import recordLua from './record.lua';
import stateLua from './state.lua';
import totalsLua from './totals.lua';
import unownedLua from './unowned.lua';
import withdrawLua from './withdraw.lua';

const record = luaPart(recordLua, TIME);
const permits = luaPart(permitsLua, record, STEPS, PUBLISH, ANNOUNCE, COUNTER);
const withdraw = luaPart(withdrawLua, permits, LINE);
const lease = luaPart(leaseLua, withdraw);
const endLease = luaPart(endLeaseLua, permits);
const unowned = luaPart(unownedLua, RECEIPTS, withdraw);
const byId = luaPart(byIdLua, RECEIPTS, lease, endLease);
const totals = luaPart(totalsLua, RECEIPTS, permits);
const admin = luaPart(adminLua, RECEIPTS, permits);

const script = new Script();
export const TAKE = script.operation('take', unowned, { grants: true });
export const UNTAKE = script.operation('untake', unowned, { durable: true, givesBack: true });
export const RELEASE = script.operation('release', unowned, { durable: true, givesBack: true });
export const DRAIN = script.operation('drain', unowned, { grants: true });
export const LEASE = script.operation('lease', lease, { grants: true });
export const LEASE_EACH = script.operation('leaseEach', lease, { grants: true });
export const RENEW = script.operation('renew', lease, { durable: true, urgent: true });
export const CHECK = script.operation('renew', lease, { urgent: true });
export const END_LEASE = script.operation('endLease', endLease, { givesBack: true });
export const LEAVE = script.operation('leave', withdraw);
export const REVOKE = script.operation('revoke', byId, { durable: true, givesBack: true });
export const LEASE_TIME = script.operation('leaseTime', byId);
export const PROLONG = script.operation('prolong', byId, { durable: true });
export const TRACE = script.operation('trace', byId, { urgent: true });
export const TOTAL = script.operation('total', totals);
export const TRY_SET = script.operation('trySet', totals, { durable: true });
export const SET = script.operation('set', totals, { durable: true });
export const ADD = script.operation('add', totals, { durable: true, givesBack: true });
export const DECLARE = script.operation('declare', totals, { durable: true });
export const AVAILABLE = script.operation('available', admin);
export const ACQUIRED = script.operation('acquired', admin);
export const DELETE = script.operation('delete', admin, { durable: true });

// A script of its own, which keeps it out of those that take permits.
export const STATE = new Script().operation('state', luaPart(stateLua, permits));
