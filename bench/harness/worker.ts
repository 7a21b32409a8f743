// A worker process, seen from the harness.
import { type ChildProcessByStdio, spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import type { Readable, Writable } from 'node:stream';
import { killWithParent } from '../../dev/reaper.js';
import type { Reply, Request } from '../protocol.js';
import type { Command } from './programs.js';

const PATIENCE_SECONDS = 30;

export class Worker {
  private readonly child: ChildProcessByStdio<Writable, Readable, null>;
  private readonly lines: AsyncIterator<string, undefined>;
  private readonly closed: Promise<unknown>;

  constructor([program, ...args]: Command) {
    this.child = spawn(program, args, { stdio: ['pipe', 'pipe', 'inherit'] });
    killWithParent(this.child);
    this.child.stdin.on('error', () => {}); // The end of its output reports it.
    this.lines = createInterface(this.child.stdout)[Symbol.asyncIterator]();
    this.closed = new Promise((resolve) => this.child.once('close', resolve));
  }

  /** `seconds` is how long the work should take. A worker that takes much longer is killed. */
  async ask<Result>(request: Request, seconds = 0): Promise<Result> {
    this.child.stdin.write(`${JSON.stringify(request)}\n`);
    const { value: line } = await this.orKill(this.lines.next(), seconds);
    if (line === undefined) throw new Error(this.child.killed ? 'The worker hung' : 'The worker crashed');
    const { result, error } = JSON.parse(line) as Reply;
    if (error) throw new Error(error);
    return result as Result;
  }

  /** It exits by itself, which is when a profile is written. */
  async stop(): Promise<void> {
    this.child.stdin.end();
    await this.orKill(this.closed, 0);
  }

  private orKill<T>(work: Promise<T>, seconds: number): Promise<T> {
    const timer = setTimeout(() => this.child.kill('SIGKILL'), (seconds + PATIENCE_SECONDS) * 1000);
    return work.finally(() => clearTimeout(timer));
  }
}
