// Takes the lock and never lets go.
import { createClient } from 'latchwork';

const { REDIS_URL, KEY_PREFIX, LEASE } = process.env;
const client = createClient({ redis: REDIS_URL, keyPrefix: KEY_PREFIX, watchdogTimeout: Number(LEASE) });

process.send?.('asking');
await client.getLock('lock:restock').lock();
process.send?.('holding');
