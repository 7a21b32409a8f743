// The record that makes later calls skip.
import { replyOf } from '../../redis/call.js';
import { tagged } from '../../redis/keys.js';
import { RECEIPTS } from '../../redis/scripts/parts.js';
import { luaPart, Script } from '../../redis/scripts/script.js';
import type { Store } from '../../redis/store.js';
import { parseOwner } from '../../util/ids.js';
import recordLua from './record.lua';

const script = new Script();
const PART = luaPart(recordLua, RECEIPTS);
const LAST_RUN = script.operation('lastRun', PART);
const CLEAR = script.operation('clear', PART, { durable: true });

/** The latest start of a `runOnce` job. */
export interface LastRun {
  /** The host of the process that ran it, if that is known. */
  host: string | null;
  /** The id of that process. */
  pid: number | null;
  /** How many milliseconds ago it started. */
  startedAgo: number;
  /** The latest `tick` that has started, in epoch milliseconds. */
  tick: number | null;
  /** False while it is running, and if it failed or its process died. */
  succeeded: boolean;
}

type LastRunReply = [] | [ttl: number, startedAgo: number, owner: string, tick: string, succeeded: number];

export const runKeys = (key: string): string[] => [key, `latchwork_run:${tagged(key)}`];

export async function readRun(store: Store, name: string): Promise<{ ttl: number; lastRun: LastRun } | null> {
  const reply = await replyOf(
    store.transport.run<LastRunReply>(LAST_RUN, name, runKeys(store.keyPrefix + name), []),
  );
  if (reply.length === 0) return null;
  const [ttl, startedAgo, owner, tick, succeeded] = reply;
  return {
    ttl,
    lastRun: {
      ...parseOwner(owner),
      startedAgo,
      tick: tick ? Number(tick) : null,
      succeeded: succeeded === 1,
    },
  };
}

export async function clearRun(store: Store, name: string): Promise<boolean> {
  return (await store.receipts.change(CLEAR, name, runKeys(store.keyPrefix + name), [])) === 1;
}
