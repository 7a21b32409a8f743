// What the server and the worker agree on.
import { Redis } from 'ioredis';

export interface Export {
  account: string;
  ticket: string;
  /** Makes the first attempt fail, to show a retry. */
  flaky: boolean;
}

export const QUEUE = 'exports';

export const queueOptions = {
  connection: new Redis(process.env.REDIS_URL!, { maxRetriesPerRequest: null }),
  prefix: `${process.env.KEY_PREFIX}bull`,
};
