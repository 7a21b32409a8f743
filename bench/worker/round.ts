// One timed round in one worker. java/ has its twin.
import { setTimeout as sleep } from 'node:timers/promises';
import { emptyHistogram, record } from '../histogram.js';
import { sum } from '../metrics.js';
import { type Job, type Tally, WRITE_EVERY } from '../protocol.js';
import type { Connection } from '../redis.js';
import type { Body, Client, Cycle } from './library.js';
import { Sections } from './sections.js';

const STALL_MS = 1000;

export class Round {
  private readonly waits = emptyHistogram();
  /** When each flow that is now waiting began to. */
  private readonly waitingSince: Float64Array;
  private readonly cyclesByClient: number[];
  private readonly sections: Sections;
  private readonly stem: string;
  private timelyCycles = 0;
  private freshNames = 0;
  private deadline = 0;

  constructor(
    private readonly job: Job,
    private readonly clients: Client[],
    data: Connection,
  ) {
    this.waitingSince = new Float64Array(job.clients * job.flows);
    this.cyclesByClient = clients.map(() => 0);
    this.sections = new Sections(job, data);
    this.stem = `${job.name}:${job.worker}:`;
  }

  async setUp(): Promise<void> {
    const { call, permits, names, flows } = this.job;
    const setUp = this.clients[0]?.setUp?.[call];
    const count = names === 'own' ? this.clients.length * flows : 1;
    await Promise.all(Array.from({ length: count }, (_, flow) => setUp?.(this.nameFor(flow), permits)));
  }

  async run(): Promise<Tally> {
    const start = performance.now();
    this.deadline = start + this.job.seconds * 1000;
    const flows = Array.from(this.waitingSince, (_, flow) =>
      this.job.pattern === 'handoff' ? this.handOver(flow) : this.loop(flow),
    );
    await this.finishedOrStalled(Promise.all(flows));
    const end = performance.now();
    this.sections.close();
    const stalled = this.waitingSince.filter((since) => since > 0);
    for (const since of stalled) record(this.waits, end - since);
    return {
      seconds: (end - start) / 1000,
      cyclesByClient: this.cyclesByClient,
      timelyCycles: this.timelyCycles,
      waits: this.waits,
      increments: this.sections.increments,
      violations: this.sections.violations,
      stalled: stalled.length,
    };
  }

  private async loop(flow: number): Promise<void> {
    const { call, flows, permits, section } = this.job;
    const client = Math.floor(flow / flows);
    const { cycles } = this.clients[client]!;
    const usual = this.timed(flow, this.sections[section]);
    const writing = this.timed(flow, this.sections.counter);
    for (let turn = flow, now = performance.now(); now < this.deadline; turn++) {
      this.waitingSince[flow] = now;
      if (section === 'readMostly' && turn % WRITE_EVERY === 0) {
        await cycles.write!(this.nameFor(flow), writing, permits);
      } else {
        await cycles[call]!(this.nameFor(flow), usual, permits);
      }
      this.endWait(flow); // A runOnce that was skipped never came to its body.
      now = this.count(client);
    }
  }

  /** The first client holds while the second starts to wait. Only the time after the release counts. */
  private async handOver(flow: number): Promise<void> {
    const [holder, waiter] = this.clients.map((client) => client.cycles[this.job.call]) as [Cycle, Cycle];
    const arrive = this.timed(flow, this.sections.empty);
    while (flow < this.job.flows && performance.now() < this.deadline) {
      const name = this.nameFor(flow);
      let woken: Promise<unknown> | undefined;
      const hold = async (): Promise<void> => {
        woken = waiter(name, arrive, 1);
        await sleep(3 + Math.random() * 10); // Spread over a whole polling interval.
        this.waitingSince[flow] = performance.now();
      };
      await holder(name, hold, 1);
      await woken;
      this.count(0);
    }
  }

  private timed(flow: number, section: Body): Body {
    return () => {
      this.endWait(flow);
      return this.sections.closed ? undefined : section();
    };
  }

  private endWait(flow: number): void {
    const since = this.waitingSince[flow]!;
    if (since > 0) record(this.waits, performance.now() - since);
    this.waitingSince[flow] = 0;
  }

  private count(client: number): number {
    const now = performance.now();
    this.cyclesByClient[client]!++;
    if (now <= this.deadline) this.timelyCycles++;
    return now;
  }

  private nameFor(flow: number): string {
    const { names, name } = this.job;
    return names === 'shared' ? name : this.stem + (names === 'own' ? flow : this.freshNames++);
  }

  /** A library that loses a wake-up may sleep for a whole lease. The round does not wait for that. */
  private async finishedOrStalled(flows: Promise<unknown>): Promise<void> {
    const finished = flows.then(() => true);
    const finishesWithin = (ms: number): Promise<boolean> => Promise.race([finished, sleep(ms, false)]);
    if (await finishesWithin(this.job.seconds * 1000)) return;
    for (let seen = -1; seen !== sum(this.cyclesByClient);) {
      seen = sum(this.cyclesByClient);
      if (await finishesWithin(STALL_MS)) return;
    }
  }
}
