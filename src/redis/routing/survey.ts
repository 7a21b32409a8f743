import type { Warner } from '../../events.js';
import { randomId } from '../../util/ids.js';
import { noop } from '../../util/noop.js';
import type { Connection, ConnectionOptions } from '../connection/connection.js';
import type { Dialer } from '../connection/dialer.js';
import { warnOfEviction } from '../eviction.js';
import { isForbidden, isReplyError, LastingFault, NOT_A_CLUSTER, withoutCommand } from '../faults.js';
import { infoField } from '../replies.js';
import { hangsUp, isHangUp } from './hang-up.js';
import probe from './probe.lua';

const KEYS_TRIED = 16;
/** twemproxy hangs up every time. Asking about it is slow, and would delay a server's reconnections. */
const HANG_UPS_FORGIVEN = 4;
const STRICT_KEYS = 'Kvrocks refuses keys that a script does not declare: set lua-strict-key-accessing to no';
const NO_SET_UP =
  'the address is a proxy such as twemproxy, which hangs up on a database, a user name or a connectionName: leave them out';

/**
 * What lies between a connection and the keys.
 * - `direct`: nothing. The server that runs a script has every key that it accepts.
 * - `proxy`: one that sends each script to a server chosen by its first key, and never checks the others.
 * - `unknown`: perhaps such a proxy.
 */
export type Routing = 'direct' | 'proxy' | 'unknown';

/**
 * Finds out what a plain address leads to. INFO cannot tell, since a proxy may pass on one server's. So scripts say
 * where they ran: one with no key, which a proxy has nowhere to send, and several with random keys.
 */
export class Survey {
  private last: Routing | undefined;
  /** How many connections in a row were closed before they had answered. */
  private hangUps = 0;

  constructor(
    private readonly options: ConnectionOptions,
    private readonly keyPrefix: string,
    private readonly dialer: Dialer,
    private readonly warner: Warner,
  ) {}

  /** For each new connection, since an address can come to lead elsewhere. `greet` is the rest of its handshake. */
  async open(
    dial: () => Connection,
    greet: (connection: Connection) => Promise<void>,
  ): Promise<[Connection, Routing]> {
    const wasServer = this.last !== undefined && this.last !== 'proxy';
    const isTwemproxy = this.hangUps > (wasServer ? HANG_UPS_FORGIVEN : 0) && (await this.testHangUp());
    const connection = dial();
    try {
      // With ioredis 5.3, the connection is ready before its set-up has been answered.
      await connection.ready
        .then(() => isTwemproxy && connection.send('ping', []))
        .catch((fault: Error) => {
          throw isTwemproxy && isHangUp(connection.fault) ? new LastingFault(NO_SET_UP) : fault;
        });
      const examining = this.examine(connection, isTwemproxy);
      // It most likely still is one, and a reconnection saves a round trip.
      const greeting = wasServer && !isTwemproxy ? greet(connection) : undefined;
      greeting?.catch(noop);
      const routing = (this.last = await examining);
      this.dialer.onlyScripts = routing === 'proxy';
      if (!isTwemproxy) this.hangUps = 0;
      if (greeting && routing === 'proxy') throw new Error('the address now leads to a proxy');
      await (greeting ?? greet(connection));
      return [connection, routing];
    } catch (error) {
      connection.end(withoutCommand(error as Error));
      if (isHangUp(connection.fault)) this.hangUps++;
      throw error instanceof LastingFault ? error : connection.fault!;
    }
  }

  private async testHangUp(): Promise<boolean> {
    this.hangUps = 0;
    if (await hangsUp(this.dialer, this.options)) this.hangUps = Infinity;
    return this.hangUps > 0;
  }

  private async examine(connection: Connection, isTwemproxy: boolean): Promise<Routing> {
    const newKey = (): string => `latchwork_probe:{${randomId()}}${this.keyPrefix}`;
    const keyLists = Array.from({ length: KEYS_TRIED }, () => [newKey()]);
    // The pair draws CROSSSLOT from a sharded service.
    if (!isTwemproxy) keyLists.push([newKey(), newKey()], []);
    const replies = await this.run(connection, keyLists);
    const errors = replies.filter((reply) => typeof reply !== 'string');
    const answers = replies.filter((reply) => typeof reply === 'string');
    const met = (pattern: RegExp): boolean => errors.some(({ message }) => pattern.test(message));

    const lost = errors.find((error) => !isReplyError(error));
    if (lost) throw lost;
    if (met(/lua-strict-key-accessing/)) throw new LastingFault(STRICT_KEYS);
    const servers = new Set(answers.map((answer) => infoField(answer, 'run_id')));
    // Envoy counts a script's arguments, and demands one for a key.
    const isEnvoy = met(/wrong number of arguments/);
    const checksSlots = met(/CROSSSLOT|same slot/);
    if (isTwemproxy || isEnvoy || (servers.size > 1 && !checksSlots)) {
      for (const answer of answers) warnOfEviction(answer, this.warner);
      return 'proxy';
    }
    if (met(/^MOVED/)) throw new LastingFault(NOT_A_CLUSTER);
    const fault = errors.find((error) => !isForbidden(error));
    if (fault) throw fault;
    const [runId = '0'] = servers;
    return errors.length === 0 && !/^0+$/.test(runId) ? 'direct' : 'unknown';
  }

  private run(connection: Connection, keyLists: string[][]): Promise<(string | Error)[]> {
    const replies: Promise<string | Error>[] = [];
    connection.together(() => {
      for (const keys of keyLists) {
        const reply = connection.send<string>('eval', [probe, String(keys.length), ...keys]);
        replies.push(reply.catch((error: Error) => withoutCommand(error)));
      }
    });
    return Promise.all(replies);
  }
}
