// The worker processes, each with proxies of its own between it and every server.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Child, startChild } from '../dev/child.js';
import type { FaultProxy } from '../dev/proxy.js';
import { type Call, readJournal } from './history.js';
import type { WorkerPlan } from './worker/main.js';

const FINISH_TIMEOUT = 60_000;

/** A place in the fleet. When its process is killed, another takes over. */
export class Worker {
  private readonly incarnations: { child: Child<string>; journal: string; wasKilled: boolean }[] = [];

  constructor(
    private readonly plan: Omit<WorkerPlan, 'journal'>,
    readonly proxies: FaultProxy[],
    /** Has the compiled program, and takes the journals. */
    private readonly directory: string,
  ) {}

  get process(): Child<string> {
    return this.incarnations.at(-1)!.child;
  }

  async start(): Promise<void> {
    const seed = `${this.plan.seed}-${this.incarnations.length}`;
    const journal = join(this.directory, `${seed}.jsonl`);
    const child = startChild<string>(join(this.directory, 'main.js'), {
      args: [JSON.stringify({ ...this.plan, seed, journal })],
    });
    this.incarnations.push({ child, journal, wasKilled: false });
    await child.next();
  }

  /** Resolves when the process has been through a rush, or has plainly got stuck in it. */
  async rush(): Promise<void> {
    this.process.send('rush');
    // `finish` reports a process that has crashed.
    await Promise.race([
      this.process.next().catch(() => {}),
      sleep(FINISH_TIMEOUT, undefined, { ref: false }),
    ]);
  }

  async replace(): Promise<void> {
    const { signal } = await this.process.kill();
    this.incarnations.at(-1)!.wasKilled = signal === 'SIGKILL';
    await this.start();
  }

  /** Lets the process finish, and describes every incarnation that ended badly. */
  async finish(): Promise<string[]> {
    this.process.send('finish');
    await Promise.race([this.process.exited, sleep(FINISH_TIMEOUT, undefined, { ref: false })]);
    await this.stop();
    const failures: string[] = [];
    for (const { child, wasKilled } of this.incarnations) {
      const { code, signal } = await child.exited;
      if (wasKilled || code === 0) continue;
      const fate = signal === 'SIGKILL' ? 'did not exit' : `ended with ${signal ?? code}`;
      failures.push(`Worker ${child.pid} ${fate}. ${child.output}`);
    }
    return failures;
  }

  async stop(): Promise<void> {
    await this.incarnations.at(-1)?.child.kill();
  }

  calls(): Call[] {
    return this.incarnations.flatMap(({ journal }) => readJournal(journal));
  }
}
