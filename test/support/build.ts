import { execFileSync } from 'node:child_process';
import { findRedisBinary } from '../../dev/redis-binary.js';

/** Runs once before all test files. Workers inherit the variable, so none searches for Redis again. */
export default async function setup(): Promise<void> {
  execFileSync(process.execPath, ['scripts/bundle.js'], { stdio: 'inherit' });
  process.env.REDIS_SERVER = await findRedisBinary();
}
