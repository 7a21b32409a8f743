/**
 * A server inside the test's own process, which runs Latchwork's Lua as Redis does.
 * @module latchwork/testing
 */
import { once } from 'node:events';
import type { AddressInfo, Socket } from 'node:net';
import {
  createRedisCommandExecutor,
  RedisServerState,
  Resp2Server,
  setLuaWasmLoadOptions,
} from 'js-redis-server/core';
import wasmBytes from 'redis_lua.wasm';
import { type Client, type ClientOptions, createClient } from '../index.js';

/** What {@link startTestServer} gives. */
export interface TestServer extends AsyncDisposable {
  /** Its address on the loopback interface, for code that makes its own client. */
  readonly url: string;
  /** Makes a client of this server. Each stands for one process. */
  createClient(options?: Omit<ClientOptions, 'redis'>): Client;
  /** Deletes all data. Clients stay open, and a hold that is left is lost. */
  reset(): Promise<void>;
  /** Closes the clients that it made, with no grace, ends every connection and stops. */
  close(): Promise<void>;
}

function createExecutor(): ReturnType<typeof createRedisCommandExecutor> {
  const executor = createRedisCommandExecutor();
  // Redis lets a script call HRANDFIELD, as the read-write lock's do, but this server marks it as forbidden.
  const command = executor.getCommandDefinition('hrandfield')!;
  Object.assign(command, { flags: command.flags.filter((flag) => flag !== 'noscript') });
  return executor;
}

/** Starts an empty server on a free port. It needs no Redis and no Docker. */
export async function startTestServer(): Promise<TestServer> {
  setLuaWasmLoadOptions({ wasmBytes });
  const state = new RedisServerState({ databaseCount: 16 });
  const { server } = new Resp2Server({ server: state, executor: createExecutor() });
  const sockets = new Set<Socket>();
  server.on('connection', (socket) => {
    sockets.add(socket.setNoDelay().once('close', () => sockets.delete(socket)));
  });
  // Resp2Server's own `listen` would take connections from other machines too.
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `redis://127.0.0.1:${(server.address() as AddressInfo).port}`;

  const clients: Client[] = [];
  let closed: Promise<void> | undefined;

  async function stop(): Promise<void> {
    await Promise.all(clients.map((client) => client.close({ grace: 0 })));
    server.close();
    for (const socket of sockets) socket.destroy();
    await once(server, 'close');
    state.close();
  }
  const close = (): Promise<void> => (closed ??= stop());

  return {
    url,
    createClient(options = {}) {
      if (closed) throw new Error('The test server is closed. Start a new one.');
      if (typeof options !== 'object' || options === null) throw new TypeError('Options must be an object');
      // Whatever `redis` an application's shared options hold, a test must not reach it.
      const client = createClient({ ...options, redis: url });
      clients.push(client);
      return client;
    },
    reset: () => Promise.resolve(state.flushAllDatabases()),
    close,
    [Symbol.asyncDispose]: close,
  };
}
