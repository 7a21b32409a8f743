// Finds objects with SCAN. It never reads the application's strings, of which there may be millions.
import { KeyConflictError } from '../errors.js';
import { replyOf } from '../redis/call.js';
import { tagged } from '../redis/keys.js';
import { plainCommand } from '../redis/scripts/script.js';
import type { Store } from '../redis/store.js';
import { describe, type Describer, HASHES, MARKED } from './describe.js';
import type { ListedObject } from './description.js';
import { globMatcher } from './glob.js';

// Inside a script it would see only one shard of a service that hides several behind one address.
const SCAN = plainCommand('scan');
/** The side keys of semaphores, latches and runs. */
const MARK = /^latchwork_(?:permits|leases|round|notes|witness|run):(.*)$/s;

/** Pages of keys, from every primary. */
async function* scan(
  { transport, keyPrefix }: Store,
  pattern: string,
  filter: string[],
): AsyncGenerator<string[]> {
  const page = (tag: string, cursor: string): Promise<[string, string[]]> =>
    replyOf(
      transport.run<[string, string[]]>(
        SCAN,
        pattern,
        [keyPrefix + tag],
        [cursor, 'count', '1000', ...filter],
      ),
    );
  // The primaries are known only after a first call.
  if (transport.primaryTags().length === 0) await page('{0}', '0');
  for (const tag of transport.primaryTags()) {
    let cursor = '0';
    do {
      const [next, keys] = await page(tag, cursor);
      cursor = next;
      yield keys;
    } while (cursor !== '0');
  }
}

/** `x` and `{x}` have the same side keys. */
function keysMarkedBy(sideKey: string): string[] {
  const tag = MARK.exec(sideKey)?.[1];
  return tag === undefined ? [] : [tag.slice(1, -1), tag].filter((key) => tagged(key) === tag);
}

export async function* listObjects(store: Store, pattern: string): AsyncGenerator<ListedObject> {
  const { keyPrefix } = store;
  const seen = new Set<string>();

  /** The first of `keys` that is an object, unless one has been listed. */
  async function find(keys: string[], describers: Describer[]): Promise<ListedObject | undefined> {
    for (const name of keys.map((key) => key.slice(keyPrefix.length))) {
      if (seen.has(name)) return undefined;
      const description = await describe(store, name, describers).catch((error: unknown) => {
        if (!(error instanceof KeyConflictError)) throw error;
      });
      if (!description) continue;
      if (seen.has(name)) return undefined;
      seen.add(name);
      return { name, ...description };
    }
    return undefined;
  }

  const match = keyPrefix.replace(/[\\*?[\]]/g, '\\$&') + pattern;
  for await (const keys of scan(store, pattern, ['match', match, 'type', 'hash'])) {
    const found = await Promise.all(keys.map((key) => find([key], HASHES)));
    yield* found.filter((object) => object !== undefined);
  }
  const matches = globMatcher(match);
  for await (const sideKeys of scan(store, pattern, ['match', 'latchwork_*'])) {
    const found = await Promise.all(
      sideKeys.map((sideKey) => find(keysMarkedBy(sideKey).filter(matches), MARKED)),
    );
    yield* found.filter((object) => object !== undefined);
  }
}
