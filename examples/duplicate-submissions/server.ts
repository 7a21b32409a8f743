import { setTimeout as sleep } from 'node:timers/promises';
import { DuplicateCallError, RejectDuplicates } from 'latchwork';
import { client, db, serve } from '../app.js';

class Orders {
  // Without `within`, a duplicate that arrives just after the first call has ended would run.
  @RejectDuplicates({ client, name: (key) => `submit:${key}`, within: '1m' })
  async submit(key: string): Promise<void> {
    await sleep(50); // The payment.
    await db.rpush('orders', key);
  }
}

const orders = new Orders();

serve(async ({ headers }) => {
  const key = headers['idempotency-key'];
  if (typeof key !== 'string') return { status: 400, body: 'Send an Idempotency-Key header' };
  try {
    await orders.submit(key);
    return { status: 201 };
  } catch (error) {
    if (error instanceof DuplicateCallError) return { status: 409, body: 'Already submitted' };
    throw error;
  }
});
