// The critical sections, and the evidence they gather that the primitive did its job.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Job, Section } from '../protocol.js';
import type { Connection } from '../redis.js';
import type { Body } from './library.js';

const COMPUTE_MS = 0.02;

export class Sections implements Record<Section, Body> {
  increments = 0;
  violations = 0;
  /** Once the round has been reported, a flow that wakes late must leave the counter alone. */
  closed = false;

  constructor(
    private readonly job: Job,
    private readonly data: Connection,
  ) {}

  readonly empty: Body = () => undefined;

  readonly sleep: Body = () => sleep(1);

  readonly compute: Body = () => {
    for (const end = performance.now() + COMPUTE_MS; performance.now() < end;);
    return undefined;
  };

  readonly counter: Body = async () => {
    this.increments++;
    const value = await this.data.get(this.job.counterKey);
    await this.data.set(this.job.counterKey, Number(value) + 1);
  };

  readonly gauge: Body = async () => {
    if ((await this.data.incr(this.job.counterKey)) > this.job.permits) this.violations++;
    await this.data.decr(this.job.counterKey);
  };

  readonly readMostly: Body = async () => {
    const first = await this.data.get(this.job.counterKey);
    if ((await this.data.get(this.job.counterKey)) !== first) this.violations++;
  };

  close(): void {
    this.closed = true;
  }
}
