// One library's worker processes. They last the whole run, so that they warm up only once.
import { setTimeout as sleep } from 'node:timers/promises';
import { quantile } from '../histogram.js';
import { type Figures, sum } from '../metrics.js';
import { type Call, type Job, LATCH_COUNT, type Tally } from '../protocol.js';
import { readUsage } from '../redis.js';
import type { Runtime } from './libraries.js';
import type { Settings } from './load.js';
import type { Command } from './programs.js';
import type { Stage } from './stages.js';
import { Worker } from './worker.js';

/** A JVM runs its clients on all cores, so one is enough. Its compiler needs far longer than V8's. */
const RUNTIMES: Record<Runtime, { processes: number; firstWarmUp: number; warmUpPerCall: number }> = {
  npm: { processes: 4, firstWarmUp: 0.6, warmUpPerCall: 0.2 },
  java: { processes: 1, firstWarmUp: 8, warmUpPerCall: 1.2 },
};
const WARM_UP_FLOWS = 64;

let roundsRun = 0;

export class Team {
  private readonly workers: Worker[] = [];
  private readonly warmCalls = new Set<Call>();

  constructor(
    private readonly command: Command,
    private readonly runtime: Runtime,
  ) {}

  /** Runs a call that is new to the workers, with many flows, since a compiler goes by the number of calls. */
  async learn(settings: Settings, stage: Stage): Promise<void> {
    if (this.warmCalls.has(settings.call)) return;
    const { firstWarmUp, warmUpPerCall } = RUNTIMES[this.runtime];
    const drill: Settings = {
      ...settings,
      pattern: 'cycles',
      flows: WARM_UP_FLOWS,
      names: 'own',
      section: 'empty',
    };
    await this.measure(settings, stage, this.warmCalls.size ? warmUpPerCall : firstWarmUp, drill);
    this.warmCalls.add(settings.call);
  }

  /** One flow's hand-offs are too few to warm anything up. */
  async warmUp(settings: Settings, stage: Stage, seconds: number): Promise<void> {
    const flows = settings.pattern === 'handoff' ? WARM_UP_FLOWS : settings.flows;
    await this.measure(settings, stage, seconds, { ...settings, flows });
  }

  /** Clients are set up for `settings`, and run `work`. */
  async measure(settings: Settings, stage: Stage, seconds: number, work = settings): Promise<Figures> {
    const processes =
      work.pattern === 'handoff' ? 1 : Math.min(work.clients, RUNTIMES[this.runtime].processes);
    while (this.workers.length < processes) this.workers.push(new Worker(this.command));
    const workers = this.workers.slice(0, processes);
    const job: Job = {
      ...work,
      clients: work.clients / processes,
      endpoint: stage.endpoint,
      concurrent: settings.flows > 1,
      name: `${++roundsRun}`.padEnd(work.nameLength, '-'),
      worker: 0,
      counterKey: `counter:${roundsRun}`,
      seconds,
    };

    await Promise.all(stage.primaries.map((server) => server.flushall()));
    await Promise.all(workers.map((each, worker) => each.ask({ op: 'prepare', job: { ...job, worker } })));
    const before = await readUsage(stage.primaries);
    const tallies = await Promise.all(workers.map((worker) => worker.ask<Tally>({ op: 'run' }, seconds)));
    const after = await readUsage(stage.primaries);
    await verify(job, tallies, stage);
    if (tallies.some(({ stalled }) => stalled)) await verifyAsleep(stage);
    return summarize(job, tallies, after.scripts - before.scripts, after.cpu - before.cpu);
  }

  async stop(): Promise<void> {
    this.warmCalls.clear();
    await Promise.all(this.workers.splice(0).map((worker) => worker.stop()));
  }
}

async function verify(job: Job, tallies: Tally[], { data }: Stage): Promise<void> {
  const violations = sum(tallies.map((tally) => tally.violations));
  if (violations) throw new Error(`${violations} critical sections had company`);
  const [key, expected] =
    job.call === 'countDown' && job.names === 'shared'
      ? [job.name, LATCH_COUNT - sum(tallies.flatMap((tally) => tally.cyclesByClient))]
      : [job.counterKey, sum(tallies.map((tally) => tally.increments))];
  const counter = Number(await data.get(key));
  if (counter !== expected) throw new Error(`The counter reads ${counter}, not ${expected}`);
}

/** Stalled flows that keep calling Redis would slow every later round. */
async function verifyAsleep({ primaries }: Stage): Promise<void> {
  const before = await readUsage(primaries);
  await sleep(100);
  if ((await readUsage(primaries)).cpu - before.cpu > 0.01) throw new Error('Stalled flows keep Redis busy');
}

function summarize(job: Job, tallies: Tally[], scripts: number, cpuSeconds: number): Figures {
  const cyclesByClient = tallies.flatMap((tally) => tally.cyclesByClient);
  const cycles = sum(cyclesByClient);
  const waits = tallies.map((tally) => tally.waits);
  const figures: Figures = {
    median: quantile(waits, 0.5),
    p99: quantile(waits, 0.99),
    longest: quantile(waits, 1),
    scripts: scripts / cycles,
    redisCpu: (cpuSeconds * 1e6) / cycles,
  };
  const stalled = sum(tallies.map((tally) => tally.stalled));
  if (stalled) figures.stalled = stalled;
  if (job.pattern === 'handoff') return figures;
  if (job.names !== 'shared')
    return { ...figures, rate: cycles / Math.max(...tallies.map(({ seconds }) => seconds)) };
  // The queue that drains after the deadline is left out: it would count against libraries that poll.
  const rate = sum(tallies.map((tally) => tally.timelyCycles)) / job.seconds;
  return { ...figures, rate, leastShare: (Math.min(...cyclesByClient) * cyclesByClient.length) / cycles };
}
