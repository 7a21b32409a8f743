/* eslint-disable @typescript-eslint/no-require-imports */
const assert = require('node:assert/strict');
const { randomUUID } = require('node:crypto');

// Taken before any test fakes it.
const { setTimeout: sleep } = require('node:timers/promises');

const LEASE = 1500;

/** Holds a lock for longer than its lease, while another client connects and waits for it. */
module.exports = async function checkExclusion({ createClient }) {
  const options = { redis: process.env.REDIS_URL, watchdogTimeout: LEASE, reentrant: false };
  const [holder, rival] = [createClient(options), createClient(options)];
  const name = randomUUID();
  const hold = await holder.getLock(name).lock();
  let entered = false;
  const waiting = rival.getLock(name).withLock(() => (entered = true));
  assert.equal(await rival.getLock(name).tryLock({ waitTime: 50 }), null);
  await sleep(1.5 * LEASE);
  assert.deepEqual({ entered, lost: hold.signal.aborted }, { entered: false, lost: false });
  await hold.unlock();
  await waiting;
  await Promise.all([holder.close(), rival.close()]);
};
