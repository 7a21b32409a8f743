import { DistributedLock, RejectDuplicates } from 'latchwork';
import { defer, lastValueFrom, of } from 'rxjs';
import { describe, expect } from 'vitest';
import { test } from '../support/index.js';

const LAZY = {
  'a promise of an Observable': (work) => async () => defer(work),
  'an Observable': (work) => () => defer(work),
  'an async generator': (work) =>
    async function* () {
      yield work();
    },
};

describe.concurrent.each(Object.entries({ DistributedLock, RejectDuplicates }))('@%s', (_, decorator) => {
  const decorate = (options, value) => decorator(options)({}, 'method', { value }).value;

  for (const [title, make] of Object.entries(LAZY)) {
    test(`refuses ${title}, which would run unlocked`, async ({ client, name }) => {
      const method = decorate({ client, name }, make(expect.unreachable));
      await expect(method()).rejects.toThrow(/would run after the release/);
      expect(await client.inspect(name)).toBeNull();
    });
  }

  test('takes a stream that is consumed inside, or returned in an object', async ({ client, name }) => {
    const method = decorate({ client, name }, async () => ({
      last: await lastValueFrom(of(1, 2)),
      rest: of(3),
    }));
    expect(await method()).toMatchObject({ last: 2 });
  });
});
