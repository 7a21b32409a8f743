import { FingerprintMismatchError, quote } from '../../errors.js';
import { type HoldState, type LeaseContext, LeaseHandle } from '../../leases/hold.js';
import { whileHolding } from '../../leases/scope.js';
import { failWithTimeout } from '../../locks/timeout.js';
import {
  checkName,
  checkTerms,
  optionsAndCallback,
  SCOPED,
  type Terms,
  WAIT_OPTIONS,
  labelled,
} from '../../options.js';
import { Claim, holdCount } from '../../ownership/index.js';
import { ChurnMap } from '../../util/containers.js';
import type { Services } from '../../waiting/services.js';
import type { Outcome } from '../../waiting/waiter.js';
import { Flight, partyId } from './flight.js';
import { checkKeepFor, digestOf, type SingleFlightOptions } from './options.js';
import { decodeOutcome, encodeFailure, encodeValue } from './outcome.js';
import { Party } from './party.js';

const OPTIONS = [...WAIT_OPTIONS, 'keepFor', 'fingerprint'];
const TERMS: Terms = { ...SCOPED, reentrant: false };

export type Work<T> = (context: LeaseContext) => T;

/** One client's calls of `singleFlight`. */
export class SingleFlights {
  private readonly parties = new ChurnMap<Party>();

  constructor(private readonly services: Pick<Services, 'store' | 'grants' | 'coordinator' | 'shutdown'>) {}

  async call<T>(
    name: string,
    first: SingleFlightOptions | undefined | Work<T>,
    second?: Work<T>,
  ): Promise<Awaited<T>> {
    const [options, work] = optionsAndCallback<SingleFlightOptions, Work<T>>(first, second);
    const terms = labelled(checkTerms(options, TERMS, OPTIONS), work);
    const { keepFor = 0, fingerprint } = options ?? {};
    const request = {
      name: checkName(name),
      keepFor: checkKeepFor(keepFor),
      fingerprint: digestOf(fingerprint),
    };
    const id = partyId(request);
    let party = this.parties.get(id);
    if (!party) this.parties.set(id, (party = new Party()));
    party.size++;
    try {
      const flight = new Flight(this.services, request, party);
      const turn = await this.wait(flight, party, terms, work);
      if (typeof turn === 'string') return decodeOutcome(name, turn) as Awaited<T>;
      const outcome = await whileHolding(turn, () => this.run(flight, turn, work, request.keepFor, terms));
      flight.checkStored();
      return decodeOutcome(name, outcome) as Awaited<T>;
    } finally {
      if (--party.size === 0) this.parties.delete(id);
    }
  }

  /** Gives the runner's hold, or another runner's outcome. */
  private wait(flight: Flight, party: Party, terms: Terms, work: Work<unknown>): Promise<HoldState | string> {
    const { name } = flight;
    if (holdCount(flight) > 0)
      throw new TypeError(`The work for ${quote(name)} cannot wait for its own result`);
    return new Claim<HoldState | string>(flight, work, (claim) => {
      const settle = (outcome: Outcome): void => {
        if (typeof outcome !== 'boolean') claim.grant(outcome, outcome);
        else if (!outcome) failWithTimeout(claim, flight, terms.waitTime);
        else if (party.answer === null) claim.fail(new FingerprintMismatchError(name));
        else claim.refuse(party.answer);
      };
      this.services.coordinator.acquire(flight, terms, claim.flow, settle, (error) => claim.fail(error));
    }).promise;
  }

  private async run(
    flight: Flight,
    hold: HoldState,
    work: Work<unknown>,
    keepFor: number,
    { signal }: Terms,
  ): Promise<string> {
    flight.began = true;
    try {
      const outcome = encodeValue(await work(new LeaseHandle(hold)));
      flight.endWith(outcome, keepFor);
      return outcome;
    } catch (error) {
      // Work that fails once its caller has cancelled, or its client is closing, says nothing about the others'.
      if (!signal?.aborted && !this.services.shutdown.signal.aborted) flight.endWith(encodeFailure(error), 0);
      throw error;
    }
  }
}
