// A run inside a run of the same lock would wait for ever. So each run tells its descendants what it holds.
import { createHash } from 'node:crypto';
import { hostname } from 'node:os';
import type { Client, Owner } from '../index.js';

const PREFIX = 'LATCHWORK_HOLDS_';
/** From before this run added its own. */
const INHERITED = Object.keys(process.env).filter((variable) => variable.startsWith(PREFIX));

/** It names the holder and not the server, which has many spellings. Each run adds a variable of its own. */
function variableFor(key: string, { host, pid }: Pick<Owner, 'host' | 'pid'>): string {
  return (
    PREFIX +
    createHash('sha256')
      .update(JSON.stringify([key, host, pid]))
      .digest('hex')
      .slice(0, 24)
  );
}

export function tellDescendants(key: string): void {
  process.env[variableFor(key, { host: hostname(), pid: process.pid })] = '1';
}

/** Asks Redis only inside another run. */
export async function isHeldByEnclosingRun(client: Client, name: string, key: string): Promise<boolean> {
  if (INHERITED.length === 0) return false;
  // The acquisition meets any fault too, and reports it.
  const lock = await client
    .getLock(name)
    .inspect()
    .catch(() => null);
  return lock?.holders.some((holder) => INHERITED.includes(variableFor(key, holder))) ?? false;
}
