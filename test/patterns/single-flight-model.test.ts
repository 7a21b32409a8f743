// Random calls, endings, cancellations and broken locks, against a model of who runs and who gets what.
import { expect } from 'vitest';
import { deferred, test, until } from '../support/index.js';
import { checkModel, pick, pull } from '../support/model.js';

test('singleFlight agrees with its model', async ({ connect }) => {
  const clients = [connect(), connect()];
  await checkModel({ call: 6, succeed: 2, fail: 2, cancel: 1, forceUnlock: 1 }, (name) => {
    const callers = [];
    let waiters = [];
    let runner, fingerprint, kept;
    let expectedRuns = 0;
    const runs = [];

    async function expectRunAmong(candidates) {
      expectedRuns++;
      runner = await until(() => runs[expectedRuns - 1]);
      expect(candidates).toContain(runner);
      waiters = candidates.filter((caller) => caller !== runner);
    }

    async function end(outcome, settle: () => void) {
      for (const caller of [runner, ...waiters]) caller.expected = outcome;
      settle();
      await Promise.all([runner, ...waiters].map(({ result }) => result));
      [runner, waiters] = [undefined, []];
    }

    return {
      steps: {
        async call(a, b) {
          const client = pick(clients, a);
          const caller = {
            ...deferred<string>(),
            client,
            controller: new AbortController(),
            options: { fingerprint: b % 5 ? 'usual' : 'other', keepFor: a % 7 ? 0 : 60_000 },
          };
          callers.push(caller);
          const { options, controller, promise } = caller;
          const result = client
            .singleFlight(name, { ...options, signal: controller.signal }, () => (runs.push(caller), promise))
            .catch((error) => error.code)
            .then((actual) => Object.assign(caller, { actual }));
          const expected = fingerprint && fingerprint !== options.fingerprint ? 'FINGERPRINT_MISMATCH' : kept;
          Object.assign(caller, { result, expected });
          if (expected) return await result;
          fingerprint = options.fingerprint;
          if (!runner) return await expectRunAmong([caller]);
          waiters.push(caller);
          // This follows the call's own request, if it has sent one.
          await client.inspect(name);
        },
        async succeed() {
          if (!runner) return;
          const value = `value ${expectedRuns}`;
          if (runner.options.keepFor) kept = value;
          else fingerprint = undefined;
          await end(value, () => runner.resolve(value));
        },
        async fail() {
          if (!runner) return;
          const code = `failure ${expectedRuns}`;
          fingerprint = undefined;
          await end(code, () => runner.reject(Object.assign(new Error(), { code })));
        },
        async cancel(a) {
          const waiter = pull(waiters, a);
          if (!waiter) return;
          waiter.controller.abort({ code: (waiter.expected = 'cancelled') });
          await waiter.result;
        },
        async forceUnlock() {
          if (!runner) return;
          const [stale, successors] = [runner, waiters];
          await stale.client.forceUnlock(name);
          stale.expected = 'LOCK_LOST';
          stale.resolve('stale');
          await stale.result;
          runner = undefined;
          if (successors.length > 0) await expectRunAmong(successors);
        },
      },
      async check() {
        expect(runs).toHaveLength(expectedRuns);
        expect(callers.map(({ actual }) => actual)).toEqual(callers.map(({ expected }) => expected));
        expect((await clients[0].inspect(name)) !== null).toBe(runner !== undefined);
      },
      finish: async () => runner && end('last', () => runner.resolve('last')),
    };
  });
});
