import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { FingerprintMismatchError, Idempotent } from 'latchwork';
import { client, db, serve } from '../app.js';

class Payments {
  @Idempotent({ client, name: (key) => `pay:${key}`, fingerprint: (_key, body) => body })
  async pay(key: string, body: string): Promise<{ receipt: number; paidAt: Date }> {
    // If this process dies here, another runs it again. So pass `key` on to the payment provider too.
    await sleep(50);
    return { receipt: await db.rpush('charges', `${key} ${body}`), paidAt: new Date() };
  }
}

const payments = new Payments();

serve(async (request) => {
  const key = request.headers['idempotency-key'];
  if (typeof key !== 'string') return { status: 400, body: 'Send an Idempotency-Key header' };
  try {
    return { status: 201, body: JSON.stringify(await payments.pay(key, await text(request))) };
  } catch (error) {
    if (error instanceof FingerprintMismatchError)
      return { status: 422, body: 'The key is for another payment' };
    throw error;
  }
});
