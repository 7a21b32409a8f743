// A child process whose flows take a lock or permit again and again, until told to stop.
import { createClient } from 'latchwork';
import { type Address, toRedisOption } from '../../../dev/topologies/address.js';
import { sleep } from '../../support/helpers.js';
import { type Kind, PRIMITIVES } from './primitives.js';
import { connectTo } from './raw.js';

export interface Contender {
  id: string;
  kind: Kind;
  keys: { counter: string; inside: string; served: string; stop: string };
  /** A reader only looks at the counter, and does not count itself as inside. */
  reads: boolean;
  /** Milliseconds between visits. */
  pause: number;
}

export interface Visit {
  count: number;
  /** How many were inside already. */
  others: number;
  token?: number;
}

export interface ContenderPlan {
  address: Address;
  name: string;
  contenders: Contender[];
}

const { address, name, contenders } = JSON.parse(process.argv[2]!) as ContenderPlan;
const client = createClient({ redis: toRedisOption(address) });
const redis = connectTo(address);

async function contend({ id, kind, keys, reads, pause }: Contender): Promise<Visit[]> {
  const party = PRIMITIVES[kind].node(client, name);
  const visits: Visit[] = [];
  while (!(await redis.exists(keys.stop))) {
    const grant = await party.acquire();
    const others = reads ? Number(await redis.get(keys.inside)) : (await redis.incr(keys.inside)) - 1;
    // A read and a separate write: two holders at once would lose an update.
    const count = Number(await redis.get(keys.counter));
    if (!reads) {
      await redis.set(keys.counter, count + 1);
      await redis.decr(keys.inside);
    }
    await grant.release();
    visits.push({ count, others, token: grant.token });
    await redis.sadd(keys.served, id);
    if (pause > 0) await sleep(pause);
  }
  return visits;
}

process.send!(await Promise.all(contenders.map(contend)));
