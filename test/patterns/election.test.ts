import { hostname } from 'node:os';
import { ClientClosedError, KeyConflictError, LockLostError } from 'latchwork';
import { describe, expect } from 'vitest';
import { aborted, deferred, sleep, staysPending, test, times, until } from '../support/index.js';
import { checkModel, pick, pull } from '../support/model.js';
import {
  LEASE,
  expectBadInput,
  expectLoss,
  isAvailable,
  permanentKeys,
  promptly,
  subscribed,
  take,
  withResends,
} from '../support/primitives.js';

/** A campaign whose work lasts until its signal aborts, and then until `windDown` settles. */
function stand(client, name, { windDown = undefined, ...options } = {}) {
  const election = client.getLeaderElection(name, options);
  const controller = new AbortController();
  const terms = [];
  const result = election.lead({ signal: controller.signal }, async (term) => {
    terms.push(term);
    await aborted(term.signal);
    await windDown;
    term.signal.throwIfAborted();
  });
  const term = (index = 0) => until(() => terms[index], 4000);
  return { election, terms, term, result, stop: () => (controller.abort(), result) };
}

function warningsOf(client) {
  const codes = [];
  client.on('warning', ({ code }) => codes.push(code));
  return codes;
}

describe.concurrent('lead', () => {
  test('one leads past its lease, and the next once its work has ended', async ({
    client,
    connect,
    redis,
    name,
  }) => {
    const windDown = deferred();
    const first = stand(client, name, { takeoverTime: LEASE, label: 'one é', windDown: windDown.promise });
    const { token, signal } = await first.term();
    const second = stand(connect(), name);
    await sleep(LEASE * 1.3);
    expect(await second.election.leader()).toEqual({
      host: hostname(),
      pid: process.pid,
      label: 'one é',
      token,
    });
    expect([client.getLeaderElection(name).isLeader(), second.election.isLeader()]).toEqual([true, false]);
    expect(await redis.pttl(name)).toBeLessThan(LEASE);

    void first.stop();
    expect([signal.aborted, first.election.isLeader()]).toEqual([true, false]);
    await sleep(LEASE * 1.3);
    expect(second.terms).toEqual([]);
    windDown.resolve();
    expect(await first.result).toBeUndefined();
    expect((await second.term()).token).toBeGreaterThan(token);
    expect(await first.election.leader()).toMatchObject({ label: null });

    await second.stop();
    expect(await first.election.leader()).toBeNull();
    await until(async () => (await redis.keys(`*${name}*`)).length === 1);
    expect(await redis.keys(`*${name}*`)).toEqual([`redisson_lock_token:{${name}}`]);
  });

  test('passes on what the work returns or throws, and resigns', async ({ client, redis, name }) => {
    const election = client.getLeaderElection(name);
    expect(await election.lead(() => election.isLeader())).toBe(true);
    await expect(election.lead(() => Promise.reject(new Error('mine')))).rejects.toThrow('mine');
    expect(await redis.exists(name)).toBe(0);
  });

  test('after a loss it stands again, but only once the work has settled', async ({
    client,
    redis,
    name,
  }) => {
    const windDown = deferred();
    const candidate = stand(client, name, { windDown: windDown.promise });
    const { signal, token } = await candidate.term();
    await redis.del(name);
    await expectLoss(signal);
    await sleep(100);
    expect([candidate.election.isLeader(), await redis.exists(name)]).toEqual([false, 0]);
    windDown.resolve();
    expect((await candidate.term(1)).token).toBeGreaterThan(token);
  });

  test('a leader that is cut off stops before the next begins', async ({ client, connect, proxy, name }) => {
    const first = stand(connect({ redis: proxy.url }), name, { takeoverTime: LEASE });
    const { signal } = await first.term();
    proxy.blackHole();
    expect(await client.getLeaderElection(name).lead(() => signal.reason)).toBeInstanceOf(LockLostError);
    proxy.heal();
  });

  test('no outage ends a campaign, and a warning tells of it once', async ({ connect, proxy, name }) => {
    proxy.cut();
    const client = connect({ redis: proxy.url, outageTimeout: 100 });
    const warnings = warningsOf(client);
    const candidate = stand(client, name);
    expect(await staysPending(candidate.result, 900)).toBe(true);
    expect(warnings).toEqual(['ELECTION_STALLED']);
    proxy.heal();
    await candidate.term();
  });

  test('a standby ends on an abort or a close, also in an outage, and never runs', async ({
    client,
    connect,
    proxy,
    redis,
    name,
  }) => {
    await stand(client, name).term();
    proxy.cut();
    const clients = [connect(), connect({ redis: proxy.url, outageTimeout: 50 })];
    clients.forEach(warningsOf);
    const [stopped, closed] = [0, 1].map(() => clients.map((each) => stand(each, name)));
    await subscribed(redis, name);
    await promptly(Promise.all(stopped.map(({ stop }) => stop())));
    await promptly(
      Promise.all([...clients.map((each) => each.close()), ...closed.map(({ result }) => result)]),
    );
    expect([...stopped, ...closed].flatMap(({ terms }) => terms)).toEqual([]);
    await expect(stand(clients[0], name).result).rejects.toThrow(ClientClosedError);
  });

  test('an abort at any moment leaves no lock', async ({ client, redis, name }) => {
    const election = client.getLeaderElection(name);
    await election.lead({ signal: AbortSignal.abort() }, () => expect.unreachable());
    const controller = new AbortController();
    client.once('acquired', () => controller.abort());
    await election.lead({ signal: controller.signal }, () => expect.unreachable());
    expect(await redis.exists(name)).toBe(0);
  });

  test('a close waits for the work and resigns; past the grace the lease runs out', async ({
    connect,
    redis,
    name,
  }) => {
    for (const [grace, left] of [
      ['10s', 0],
      [20, 1],
    ]) {
      const client = connect();
      const windDown = deferred();
      const candidate = stand(client, name, { windDown: windDown.promise });
      const { signal } = await candidate.term();
      const closed = client.close({ grace });
      expect(signal.aborted).toBe(true);
      await (left ? closed : sleep(100));
      expect(await redis.exists(name)).toBe(1);
      windDown.resolve();
      await promptly(Promise.all([closed, candidate.result]));
      expect(await redis.exists(name)).toBe(left);
    }
  });

  test('an error of its own after the term is a warning', async ({ client, name }) => {
    const warnings = warningsOf(client);
    const controller = new AbortController();
    await client.getLeaderElection(name).lead({ signal: controller.signal }, () => {
      controller.abort();
      throw new Error('mine');
    });
    expect(warnings).toEqual(['LEADER_THREW']);
  });

  test('resent requests make one term', async ({ connect, proxy, redis }) => {
    const client = connect({ redis: proxy.url });
    await withResends(proxy, async (name, resend) => {
      let candidate;
      const { token } = await resend(() => (candidate = stand(client, name, { label: 'me' })).term());
      expect(await resend(() => candidate.election.leader())).toMatchObject({ token, label: 'me' });
      await resend(() => candidate.stop());
      expect([candidate.terms.length, await redis.exists(name)]).toEqual([1, 0]);
    });
  });

  test('it is the fenced lock of its name', async ({ client, connect, redis, name }) => {
    const lock = connect().getFencedLock(name);
    const hold = await take(lock);
    const candidate = stand(client, name, { label: 'me' });
    expect(await candidate.election.leader()).toMatchObject({ token: hold.token, label: null });
    await hold.unlock();
    expect((await candidate.term()).token).toBeGreaterThan(hold.token);
    expect(await isAvailable(lock)).toBe(false);
    expect(await permanentKeys(redis, name)).toEqual([`redisson_lock_token:{${name}}`]);
    const next = take(lock);
    await candidate.stop();
    await promptly(next);
  });

  test('refuses bad input and other data before it writes', async ({ client, redis, name }) => {
    const bad = [
      null,
      { takeoverTime: 10 },
      { takeoverTime: '10' },
      { takeoverTime: Infinity },
      { label: 1 },
    ];
    for (const options of [...bad, { label: 'x'.repeat(1000) }, { leaseTime: 1000 }]) {
      await expectBadInput(() => client.getLeaderElection(name, options));
    }
    await expectBadInput(() => client.getLeaderElection(''));
    const election = client.getLeaderElection(name);
    await expectBadInput(() => election.lead({}));
    for (const options of [{ signal: true }, { waitTime: 5 }, AbortSignal.abort()]) {
      await expectBadInput(() => election.lead(options, () => {}));
      await expectBadInput(() => election.watch(options));
    }
    await redis.set(name, 'data');
    await expect(election.lead(() => {})).rejects.toThrow(KeyConflictError);
    await expect(election.leader()).rejects.toThrow(KeyConflictError);
    expect(await redis.keys(`*${name}*`)).toEqual([name]);
  });
});

describe.concurrent('watch', () => {
  function watch(client, name, options?) {
    const seen = [];
    const ended = (async () => {
      for await (const leader of client.getLeaderElection(name).watch(options))
        seen.push(leader?.label ?? null);
    })();
    async function shows(...labels) {
      await until(() => seen.length >= labels.length, 4000);
      expect(seen).toEqual(labels);
    }
    return { ended, shows };
  }

  test('shows elections, resignations and the end of a lease', async ({ client, connect, redis, name }) => {
    const controller = new AbortController();
    const watcher = watch(client, name, { signal: controller.signal });
    await watcher.shows(null);
    await subscribed(redis, name);
    const first = stand(connect(), name, { label: 'a' });
    await watcher.shows(null, 'a');
    await first.stop();
    await watcher.shows(null, 'a', null);
    const dying = connect();
    stand(dying, name, { label: 'b', takeoverTime: LEASE, windDown: deferred().promise });
    await watcher.shows(null, 'a', null, 'b');
    await dying.close({ grace: 0 });
    await watcher.shows(null, 'a', null, 'b', null);
    controller.abort();
    await promptly(watcher.ended);
  });

  test('does not poll, outlasts an outage and ends with the client', async ({
    client,
    connect,
    proxy,
    redis,
    name,
  }) => {
    const watching = connect({ redis: proxy.url, outageTimeout: 100 }).on('warning', () => {});
    const watcher = watch(watching, name);
    await subscribed(redis, name);
    await sleep(300);
    const requests = proxy.record();
    await sleep(500);
    expect(requests.filter((request) => request.includes(name))).toEqual([]);
    proxy.cut();
    await stand(client, name, { label: 'a' }).term();
    await sleep(400);
    proxy.heal();
    await watcher.shows(null, 'a');
    await watching.close();
    await promptly(watcher.ended);
  });
});

test('an election follows its model', async ({ connect }) => {
  const clients = [connect(), connect(), connect()];

  await checkModel({ join: 3, leave: 2, depose: 1 }, (name) => {
    const candidates = [];
    const observer = clients[0].getLeaderElection(name);
    const liveTerms = () => candidates.flatMap(({ terms }) => terms).filter(({ signal }) => !signal.aborted);
    let latest;

    return {
      steps: {
        join: (choice) =>
          candidates.push({ ...stand(pick(clients, choice), name), client: pick(clients, choice) }),
        leave: (choice) => pull(candidates, choice)?.stop(),
        // Through the leader's own client, which then learns of it at once.
        depose: () => clients.find((each) => each.getLeaderElection(name).isLeader())?.forceUnlock(name),
      },
      async check() {
        if (candidates.length === 0) return expect(await observer.leader()).toBeNull();
        const term = await until(() => liveTerms()[0], 4000);
        expect(await observer.leader()).toMatchObject({ token: term.token });
        expect(liveTerms()).toEqual([term]);
        const leading = candidates.find(({ terms }) => terms.includes(term)).client;
        expect(clients.map((each) => each.getLeaderElection(name).isLeader())).toEqual(
          clients.map((each) => each === leading),
        );
        if (latest && term !== latest) {
          expect(latest.signal.aborted).toBe(true);
          expect(term.token).toBeGreaterThan(latest.token);
        }
        latest = term;
      },
      finish: async () => void (await times(candidates.length, (index) => candidates[index].stop())),
    };
  });
});
