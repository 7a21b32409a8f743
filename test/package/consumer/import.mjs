import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import * as imported from 'latchwork';

const required = createRequire(import.meta.url)('latchwork');
for (const name of Object.keys(required)) assert.equal(imported[name], required[name], name);

const client = imported.createClient({ redis: process.env.REDIS_URL });
const lock = client.getLock('import');
await lock.lock();
await lock.lock();
console.log(lock.getHoldCount());
await lock.unlock();
await lock.unlock();
await client.close();
