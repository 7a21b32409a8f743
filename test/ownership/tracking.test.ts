import { expect } from 'vitest';
import { test } from '../support/index.js';

test.concurrent.for(['native', 'Bluebird', 'a subclass'])(
  'calls re-enter, and the hooks are on only while needed, where the global Promise is %s',
  async (promise, { start, server, name }) => {
    const child = start.child(new URL('../fixtures/promise-hooks.js', import.meta.url), {
      args: [server.url, name, promise],
    });
    expect(await child.next()).toEqual({
      nested: 2,
      released: 0,
      held: 1,
      lapsed: 0,
      closed: 0,
      unlock: 'LOCK_LOST',
      aborted: [true, true],
    });
  },
);
