import { describe, expect } from 'vitest';
import { startCluster, startSentinel, toRedisOption } from '../../dev/topologies.js';
import { aborted, sleep, staysPending, test, times, until, within } from '../support/index.js';
import { QUICK_FAILOVER, deploy } from './support.js';

describe('an election', () => {
  test.for([
    ['Sentinel', startSentinel],
    ['Cluster', startCluster],
  ] as const)(
    'on %s has one leader at a time across a failover, and tokens rise',
    async ([, startTopology], { start, name }) => {
      const topology = await deploy(start, startTopology(QUICK_FAILOVER));
      const connect = () =>
        start.client({ redis: toRedisOption(topology.address), outageTimeout: 1000 }).on('warning', () => {});
      const terms = [];
      const seen = [];
      const liveTerms = () => terms.filter(({ signal }) => !signal.aborted);
      let overlaps = 0;

      const observer = connect().getLeaderElection(name);
      const watching = (async () => {
        for await (const leader of observer.watch()) seen.push(leader);
      })();
      const campaigns = times(3, (index) => {
        const client = connect();
        const election = client.getLeaderElection(name, { takeoverTime: 1500, label: `pod-${index}` });
        return election.lead(async ({ signal, token }) => {
          overlaps += liveTerms().length;
          terms.push({ signal, token, client, label: `pod-${index}` });
          await aborted(signal);
        });
      });
      async function agreedLeader() {
        const isSeen = ({ token, label }) => seen.at(-1)?.token === token && seen.at(-1).label === label;
        return await until(() => liveTerms().find(isSeen), 40_000);
      }

      await agreedLeader();
      await topology.failover('crash', name);
      const leader = await agreedLeader();
      await leader.client.close();
      expect((await agreedLeader()).client).not.toBe(leader.client);

      const tokens = terms.map(({ token }) => token);
      expect(tokens).toEqual([...new Set(tokens)].sort((a, b) => a - b));
      expect(overlaps).toBe(0);
      expect(await staysPending(Promise.race([campaigns, watching]))).toBe(true);
    },
  );

  test('keeps its processes alive through an outage, and hands over on SIGTERM and SIGKILL', async ({
    start,
    proxy,
    name,
  }) => {
    const launch = (role) =>
      start.child(new URL('../fixtures/candidate.js', import.meta.url), {
        args: [JSON.stringify({ role, name, redis: proxy.url, takeoverTime: 2000, outageTimeout: 200 })],
      });
    const nextStep = (child, wanted) =>
      child.next(({ step }) => step === wanted).then((step) => ({ ...step, child }));
    proxy.cut();
    const [watcher, ...pods] = ['watch', 'lead', 'lead', 'lead'].map(launch);
    await Promise.all([watcher, ...pods].map((child) => nextStep(child, 'started')));
    await sleep(1500);
    proxy.heal();

    const beginnings = new Map(pods.map((pod) => [pod, nextStep(pod, 'began')]));
    async function nextLeader() {
      const leader = await within(10_000, Promise.race(beginnings.values()));
      beginnings.delete(leader.child);
      await watcher.next(({ token }) => token === leader.token);
      return leader;
    }
    const first = await nextLeader();
    const ended = nextStep(first.child, 'ended');
    expect(await first.child.kill('SIGTERM')).toEqual({ code: 0, signal: null });
    const second = await nextLeader();
    expect(second.at).toBeGreaterThan((await ended).at);
    await second.child.kill('SIGKILL');
    expect((await nextLeader()).token).toBeGreaterThan(second.token);
    expect(await watcher.kill('SIGTERM')).toEqual({ code: 0, signal: null });
  });
});
