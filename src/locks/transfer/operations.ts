import { PUBLISH } from '../../redis/scripts/parts.js';
import { luaPart, type Operation, Script } from '../../redis/scripts/script.js';
import { HASH } from '../hash/parts.js';
import transferLua from './transfer.lua';

const script = new Script();
const PART = luaPart(transferLua, PUBLISH, HASH);

export const TRANSFER: Operation = script.operation('reassign', PART, { durable: true });
export const ADOPT: Operation = script.operation('reassign', PART, { grants: true });
export const RESTORE: Operation = script.operation('restore', PART, { givesBack: true });
