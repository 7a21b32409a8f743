// The Lua parts that any primitive may need.
import anyExists from './any-exists.lua';
import publish from './publish.lua';
import receipts from './receipts.lua';
import { luaPart } from './script.js';
import steps from './steps.lua';
import time from './time.lua';

export const TIME = luaPart(time);
export const STEPS = luaPart(steps);
export const PUBLISH = luaPart(publish);
export const RECEIPTS = luaPart(receipts, TIME);
export const ANY_EXISTS = luaPart(anyExists);
