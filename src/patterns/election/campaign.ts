import pRetry from 'p-retry';
import { ClientClosedError, quote, RedisUnavailableError } from '../../errors.js';
import type { GrantHold } from '../../leases/grant.js';
import { checkTerms, SCOPED, type Terms } from '../../options.js';
import { noop } from '../../util/noop.js';
import type { Primitive } from '../../waiting/primitive.js';
import type { Services } from '../../waiting/services.js';
import type { Outcome } from '../../waiting/waiter.js';
import type { Candidate } from './candidate.js';

const BACKOFF = { retries: Infinity, minTimeout: 50, maxTimeout: 1000, randomize: true };

export type ElectionServices = Pick<Services, 'store' | 'grants' | 'coordinator' | 'shutdown'>;

/** How to end a campaign or a watch. */
export interface CampaignOptions {
  /** Ends it, without an error. */
  signal?: AbortSignal;
}

/** What a leader's work gets. */
export interface LeaderTerm {
  /** Aborts when the leadership is lost, the caller's signal aborts or the client starts to close. */
  readonly signal: AbortSignal;
  /** Larger than every earlier leader's. Send it with each write to the resource. */
  readonly token: number;
}

/** Waits that no outage ends, only the caller's signal or the closing of the client. */
export class Campaign {
  private readonly terms: Terms;
  private readonly stop: AbortSignal;
  /** `AbortSignal.any` holds its sources weakly, and one from `AbortSignal.timeout` could be collected. */
  private readonly sources: AbortSignal[];

  constructor(
    private readonly services: ElectionServices,
    name: string,
    options: CampaignOptions | undefined,
  ) {
    const { signal } = checkTerms(options, SCOPED, ['signal']);
    const closing = services.shutdown.signal;
    if (closing.aborted) throw new ClientClosedError(name);
    this.sources = signal ? [signal, closing] : [closing];
    this.stop = AbortSignal.any(this.sources);
    this.terms = { ...SCOPED, reentrant: false, signal: this.stop };
  }

  /** Gives false once it has been stopped. */
  async waitFor(primitive: Primitive): Promise<Outcome> {
    const { stop, services, terms } = this;
    let outcome: Outcome = false;
    try {
      // The outcome is kept here because p-retry drops a result that comes with an abort, and a hold must be released.
      await pRetry(async () => (outcome = await services.coordinator.request(primitive, terms)), {
        ...BACKOFF,
        signal: stop,
        shouldRetry: ({ error, attemptNumber }) => {
          if (!(error instanceof RedisUnavailableError)) return false;
          if (attemptNumber === 1)
            this.warn('ELECTION_STALLED', primitive, `goes on trying. ${error.message}`);
          return true;
        },
      });
    } catch (error) {
      if (!stop.aborted) throw error;
    }
    return outcome;
  }

  async lead<T>(candidate: Candidate, work: (term: LeaderTerm) => T): Promise<Awaited<T> | undefined> {
    for (;;) {
      const hold = (await this.waitFor(candidate)) as GrantHold | false;
      if (!hold) return undefined;
      const signal = (candidate.term = AbortSignal.any([hold.signal, this.stop]));
      const isLive = (): boolean => (hold.verify(), !signal.aborted);
      try {
        if (!isLive()) continue;
        const value = await hold.handle.run(() => work({ signal, token: hold.grant.reply }));
        if (isLive()) return value;
      } catch (error) {
        if (isLive()) throw error;
        if (error !== signal.reason && (error as Error | undefined)?.name !== 'AbortError') {
          const detail = error instanceof Error ? `: ${error.message}` : '';
          this.warn('LEADER_THREW', candidate, `ignored an error of work whose term was over${detail}`);
        }
      } finally {
        candidate.term = undefined;
        await hold.release().catch(noop);
      }
    }
  }

  private warn(code: 'ELECTION_STALLED' | 'LEADER_THREW', { name }: Primitive, what: string): void {
    this.services.grants.reporter.warn({ code, name, message: `The election ${quote(name)} ${what}` });
  }
}
