// A counter that is read and written in two steps, and refuses whoever shows a stale fencing token.
import { Redis } from 'ioredis';
import type { Ending } from './history.js';

const KEY = 'resource';
const ACCESS = `
  local token, value = ARGV[1], ARGV[2]
  if tonumber(token) < tonumber(redis.call('HGET', KEYS[1], 'token') or 0) then
    redis.call('HINCRBY', KEYS[1], 'refused', 1)
    return nil
  end
  redis.call('HSET', KEYS[1], 'token', token)
  if value then
    redis.call('HSET', KEYS[1], 'value', value)
    redis.call('HINCRBY', KEYS[1], 'accepted', 1)
  end
  return redis.call('HGET', KEYS[1], 'value') or 0`;

export class FencedResource {
  private readonly redis: Redis;

  constructor(url: string) {
    this.redis = new Redis(url);
  }

  /** Reads, runs `work`, and writes one more, even if the lock has gone meanwhile. */
  async increment(token: number, work: () => Promise<void>): Promise<void> {
    const value = await this.redis.eval(ACCESS, 1, KEY, token);
    await work();
    if (value !== null) await this.redis.eval(ACCESS, 1, KEY, token, Number(value) + 1);
  }

  /** Stands in for a job queue. */
  async postTicket(ticket: string): Promise<void> {
    await this.redis.set('ticket', ticket);
  }

  latestTicket(): Promise<string | null> {
    return this.redis.get('ticket');
  }

  async totals(): Promise<Ending['resource']> {
    const { value = 0, accepted = 0, refused = 0 } = await this.redis.hgetall(KEY);
    return { value: Number(value), accepted: Number(accepted), refused: Number(refused) };
  }

  close(): void {
    this.redis.disconnect();
  }
}
