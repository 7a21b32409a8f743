// Names who holds a lock, to a caller whose wait for it ran out.
import { LockTimeoutError } from '../errors.js';
import type { Claim } from '../ownership/index.js';
import { noop } from '../util/noop.js';
import type { Primitive } from '../waiting/primitive.js';
import { type HolderLookup, HOLDERS_NAMED, nameHolders } from '../waiting/timeout.js';
import { describeHolder } from './activity/details.js';
import { inspectLock } from './hash/admin.js';

/** A primitive, or a MultiLock. */
export type TimedOut = Pick<Primitive, 'id' | 'name'> &
  (Pick<Primitive, 'servers'> | { readonly members: { readonly target: Primitive }[] });

export function holdersOf(target: TimedOut): HolderLookup {
  const parts = 'servers' in target ? target.servers : target.members.flatMap((each) => each.target.servers);
  return (report) =>
    Promise.allSettled(
      parts.map(async ({ store, name }) => {
        const { holders } = (await inspectLock(store, name, 'any')) ?? {};
        if (!holders) return;
        report(name, holders);
        const named = holders.slice(0, HOLDERS_NAMED).map((holder) => describeHolder(store, holder));
        report(name, [...(await Promise.all(named)), ...holders.slice(HOLDERS_NAMED)]);
      }),
    );
}

export function failWithTimeout<Result>(claim: Claim<Result>, target: TimedOut, waitTime: number): void {
  const advice = claim.explainTimeout();
  void nameHolders(target, holdersOf(target)).then((holders) => {
    // The error gets the caller's frames only if it is made in a callback of a promise that the claim's own follows.
    // The first step gives the claim's promise the time to subscribe.
    const failure = Promise.resolve()
      .then(noop)
      .then(() => {
        throw new LockTimeoutError(target.name, waitTime, advice, holders);
      });
    claim.refuse(failure as Result);
  });
}
