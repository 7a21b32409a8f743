// twemproxy does not refuse a command that it cannot route: it closes the connection.
import type { Connection, ConnectionOptions } from '../connection/connection.js';
import type { Dialer } from '../connection/dialer.js';
import { isReplyError } from '../faults.js';

/** With these, a connection sends nothing of its own accord. */
const BARE = { login: undefined, username: undefined, password: undefined, db: 0, connectionName: undefined };

export function isHangUp(fault: Error | undefined): boolean {
  return /the connection was closed|ECONNRESET|EPIPE/.test(fault?.message ?? '');
}

/** Rejects unless an answer comes. An error, such as NOAUTH, is an answer too. */
async function exchange(connection: Connection, command: string, ...args: string[]): Promise<void> {
  await connection.send(command, args).catch((error: Error) => {
    if (!isReplyError(error)) throw connection.fault ?? error;
  });
}

/**
 * Whether the address closes a connection for a script without keys. A second connection that answers before and
 * after rules out a restart or a fault of the network.
 */
export function hangsUp(dialer: Dialer, options: ConnectionOptions): Promise<boolean> {
  const bare = { ...options, ...BARE };
  return dialer.withConnection(bare, async (control) => {
    await exchange(control, 'ping');
    const closed = await dialer.withConnection(bare, async (trial) => {
      await exchange(trial, 'ping');
      return exchange(trial, 'eval', 'return 1', '0').then(
        () => false,
        (fault: Error) => isHangUp(fault) || Promise.reject(fault),
      );
    });
    await exchange(control, 'ping');
    return closed;
  });
}
