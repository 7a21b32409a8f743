import { setMaxListeners } from 'node:events';
import type { RedisOptions } from 'ioredis';
import pRetry, { type Options } from 'p-retry';
import { inBackground } from '../../util/context.js';
import { noop } from '../../util/noop.js';
import { Connection } from './connection.js';

type Backoff = Pick<Options, 'minTimeout' | 'maxTimeout' | 'shouldRetry'>;

const retryInBackground = inBackground(pRetry<void>);

/** p-retry would give up on a TypeError without asking `shouldRetry`. */
function asRetryable(error: Error): never {
  throw error instanceof TypeError ? new Error(error.message, { cause: error }) : error;
}

/** Opens a client's connections. Closing ends them all, and every retry. */
export class Dialer {
  /** Set behind a proxy that routes by key, which may hang up on other commands or answer for one server. */
  onlyScripts = false;
  private readonly open = new Set<Connection>();
  private readonly closing = new AbortController();

  constructor(readonly stallTimeout: number) {
    setMaxListeners(0, this.closing.signal);
  }

  dial(options: RedisOptions): Connection {
    const connection = new Connection(options, this);
    this.open.add(connection);
    void connection.ended.then(() => this.open.delete(connection));
    if (this.closing.signal.aborted) connection.end();
    return connection;
  }

  /** Runs `use` on a connection of its own. */
  async withConnection<T>(options: RedisOptions, use: (connection: Connection) => Promise<T>): Promise<T> {
    const connection = this.dial(options);
    try {
      await connection.ready;
      return await use(connection);
    } finally {
      connection.end();
    }
  }

  /** Repeats `attempt` with growing pauses until it succeeds or `shouldRetry` declines. It never rejects. */
  retry(attempt: () => Promise<void>, backoff: Backoff): Promise<void> {
    const { signal } = this.closing;
    return retryInBackground(() => attempt().catch(asRetryable), {
      retries: Infinity,
      factor: 1.5,
      randomize: true,
      unref: true,
      signal,
      ...backoff,
    }).catch(noop);
  }

  close(): void {
    this.closing.abort();
    for (const connection of this.open) connection.end();
  }
}
