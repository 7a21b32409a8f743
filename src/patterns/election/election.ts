import { lockId } from '../../locks/hash/keys.js';
import { checkLease, checkOptions, type Duration, optionsAndCallback, checkLabel } from '../../options.js';
import { sealed } from '../../ownership/index.js';
import { replyOf } from '../../redis/call.js';
import { Campaign, type CampaignOptions, type ElectionServices, type LeaderTerm } from './campaign.js';
import { type Candidacy, Candidate } from './candidate.js';
import { type Leader, Observer } from './observer.js';

const SHORTEST_TAKEOVER = 100;

/** Options of {@link Client.getLeaderElection}. */
export interface LeaderElectionOptions {
  /** How long a dead leader goes unreplaced: at least 100 ms, and 10 s by default. */
  takeoverTime?: Duration;
  /** What others see as this process's `label` while it leads, such as its address. At most 200 characters. */
  label?: string;
}

function checkCandidacy(options: LeaderElectionOptions): Candidacy {
  checkOptions(options, ['takeoverTime', 'label']);
  const { label, takeoverTime: given = '10s' } = options;
  const takeoverTime = checkLease(given, 'takeoverTime');
  if (takeoverTime < SHORTEST_TAKEOVER) {
    throw new RangeError(`takeoverTime must be at least ${SHORTEST_TAKEOVER} ms, not ${takeoverTime}`);
  }
  return { takeoverTime, label: label === undefined ? undefined : checkLabel(label) };
}

/** Makes one process of a fleet the leader, and another when that one stops or dies. */
export class LeaderElection {
  /** The name, without `keyPrefix`. */
  readonly name: string;
  readonly #services: ElectionServices;
  readonly #candidacy: Candidacy;

  /** @internal */
  constructor(services: ElectionServices, name: string, options: LeaderElectionOptions) {
    this.name = name;
    this.#services = services;
    this.#candidacy = checkCandidacy(options);
  }

  /**
   * Waits to be elected, and runs `work`, which must stop when its `signal` aborts. After a loss it stands again
   * once `work` has settled, and no outage ends it. When the client closes, it resigns once `work` has settled
   * and gives undefined. If `work` returns or throws during a live term, it resigns and passes that on.
   */
  lead<T>(work: (term: LeaderTerm) => T): Promise<Awaited<T> | undefined>;
  /** The same, with a `signal` that ends it as a close does. */
  lead<T>(
    options: CampaignOptions | undefined,
    work: (term: LeaderTerm) => T,
  ): Promise<Awaited<T> | undefined>;
  lead<T>(
    first: CampaignOptions | undefined | ((term: LeaderTerm) => T),
    second?: (term: LeaderTerm) => T,
  ): Promise<Awaited<T> | undefined> {
    return sealed(this.#lead(first, second));
  }

  /** Whether this client is in a term whose signal has not aborted. It reads the clock, and does not ask Redis. */
  isLeader(): boolean {
    const { grants, store } = this.#services;
    const grant = grants.of(store.ids.local + lockId('exclusive', this.name))?.at(-1);
    grant?.verify();
    return grant?.primitive instanceof Candidate && !grant.ended && grant.primitive.term?.aborted === false;
  }

  /** Who leads, as Redis has it, or null. */
  async leader(): Promise<Leader | null> {
    const observer = new Observer(this.#services.store, this.name);
    await replyOf(observer.attempt());
    return observer.leader;
  }

  /**
   * Gives the leader or null, at once and then after each change. A slow reader gets only the latest. It ends
   * when `signal` aborts or the client closes, and no outage ends it.
   */
  watch(options?: CampaignOptions): AsyncIterable<Leader | null> {
    const campaign = new Campaign(this.#services, this.name, options);
    return changes(campaign, new Observer(this.#services.store, this.name));
  }

  async #lead<T>(
    first: CampaignOptions | undefined | ((term: LeaderTerm) => T),
    second?: (term: LeaderTerm) => T,
  ): Promise<Awaited<T> | undefined> {
    const [options, work] = optionsAndCallback<CampaignOptions, (term: LeaderTerm) => T>(first, second);
    const campaign = new Campaign(this.#services, this.name, options);
    return await campaign.lead(new Candidate(this.#services, this.name, this.#candidacy), work);
  }
}

async function* changes(campaign: Campaign, observer: Observer): AsyncGenerator<Leader | null> {
  while (await campaign.waitFor(observer)) yield observer.leader;
}
