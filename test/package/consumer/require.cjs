// eslint-disable-next-line @typescript-eslint/no-require-imports
const { createClient } = require('latchwork');

const client = createClient({ redis: process.env.REDIS_URL });
const lock = client.getLock('require');
lock.withLock(() => lock.withLock(() => console.log(lock.getHoldCount()))).finally(() => client.close());
