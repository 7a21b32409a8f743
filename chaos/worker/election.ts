// A campaign. Each term is recorded as a hold with a token, which is how two leaders or a falling token show.
import type { Client } from 'latchwork';
import { NAMES } from '../objects.js';
import type { Flow } from './flow.js';

const TAKEOVER_TIME = 2000;

export function campaign(flow: Flow, { client }: { client: Client }): Promise<boolean> {
  const election = client.getLeaderElection(NAMES.election, { takeoverTime: TAKEOVER_TIME, label: 'chaos' });
  return flow.call({ operation: 'lead', names: [NAMES.election] }, () => {
    // A call records one term, so it must not stand again after a loss.
    const ending = new AbortController();
    return election.lead({ signal: ending.signal }, ({ signal, token }) =>
      flow.work(signal, { token }).then(() => ending.abort()),
    );
  });
}
