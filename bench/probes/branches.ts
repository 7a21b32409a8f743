// What it costs a holder to re-enter from many parallel branches, which go in one at a time.
import { type Figures, median } from '../metrics.js';
import type { Bench } from './tools.js';

const SAMPLES = 7;

export async function probeBranches({ client }: Bench, branches: number): Promise<Figures> {
  const lock = client.getLock('branches');
  const branch = async (): Promise<void> => await lock.withLock(() => {});
  const samples: number[] = [];
  while (samples.length < SAMPLES) {
    const before = process.cpuUsage();
    await lock.withLock(() => Promise.all(Array.from({ length: branches }, branch)));
    const { user, system } = process.cpuUsage(before);
    samples.push((user + system) / branches);
  }
  return { reentryCpu: median(samples) };
}
