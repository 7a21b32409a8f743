import { RedisUnavailableError } from '../errors.js';
import { clearTimeout, setTimeout } from '../util/time.js';
import { type Exchange, replyOf } from './call.js';
import pingLua from './ping.lua';
import { luaPart, Script } from './scripts/script.js';
import type { Transport } from './transport.js';

const PING = new Script().operation('ping', luaPart(pingLua), { grants: true });
const NAME = 'ping';
const LONGEST_TIMER = 2 ** 31 - 1;

/** Resolves once every primary has taken a write on the same terms as a grant. */
export async function ping(transport: Transport, timeout: number): Promise<void> {
  const unanswered = new Set<Exchange>();
  const send = async (tag: string): Promise<void> => {
    const call = transport.run(PING, NAME, [`latchwork_ping:${tag}${transport.keyPrefix}`], [], timeout);
    unanswered.add(call);
    await replyOf(call);
    unanswered.delete(call);
  };
  // A call's own time limit grows by any pause that it meets.
  let timer: NodeJS.Timeout | undefined;
  const expiry = new Promise<never>((_, reject) => {
    const fault = (): Error | undefined => [...unanswered].find((call) => call.fault)?.fault;
    const expire = (): void => reject(new RedisUnavailableError(NAME, fault()));
    timer = setTimeout(expire, Math.min(timeout, LONGEST_TIMER));
  });
  try {
    // The primaries are known only after a first call.
    if (transport.primaryTags().length === 0) await Promise.race([send('{0}'), expiry]);
    await Promise.race([Promise.all(transport.primaryTags().map(send)), expiry]);
  } finally {
    clearTimeout(timer);
    for (const call of unanswered) call.cancel();
  }
}
