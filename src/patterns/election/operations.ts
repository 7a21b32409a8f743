import { FENCED } from '../../locks/fenced/fenced-lock.js';
import { tagged } from '../../redis/keys.js';
import { PUBLISH } from '../../redis/scripts/parts.js';
import { luaPart, type Operation, Script } from '../../redis/scripts/script.js';
import election from './election.lua';

const script = new Script();
const PART = luaPart(election, FENCED, PUBLISH);

export const ELECT: Operation = script.operation('elect', PART, { grants: true });
export const RENEW: Operation = script.operation('renewTerm', PART, { durable: true, urgent: true });
export const RESIGN: Operation = script.operation('resign', PART, { givesBack: true });
export const LEADER: Operation = script.operation('leader', PART);
export const TERM: Operation = script.operation('term', PART);

/** The key of the leader's label, and the channel that announces a new leader. */
export const labelKey = (key: string): string => `latchwork_leader:${tagged(key)}`;
