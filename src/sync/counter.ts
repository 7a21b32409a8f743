import { luaPart } from '../redis/scripts/script.js';
import counter from './counter.lua';

export const COUNTER = luaPart(counter);
