// What every example's process starts with.
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Redis } from 'ioredis';
import { createClient } from 'latchwork';

/** Stands in for the application's database. */
export const db = new Redis(process.env.REDIS_URL!, { keyPrefix: process.env.KEY_PREFIX });

/** One client for the whole process. It copies the instance's settings and opens its own connections. */
export const client = createClient({ redis: db });

/** Serves HTTP on a free port, and tells the parent process where. */
export function serve(
  handle: (request: IncomingMessage) => Promise<{ status: number; body?: string }>,
): void {
  const server = createServer(async (request, response) => {
    const { status, body } = await handle(request).catch((error: unknown) => {
      console.error(error);
      return { status: 500, body: undefined };
    });
    response.writeHead(status, { 'content-type': 'text/plain' }).end(body);
  });
  server.listen(0, '127.0.0.1', () => {
    process.send?.(`http://127.0.0.1:${(server.address() as AddressInfo).port}`);
  });
}
