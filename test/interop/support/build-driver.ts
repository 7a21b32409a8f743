import { execFileSync } from 'node:child_process';
import { DRIVER_DIR, REDISSON_VERSION } from './redisson-version.js';

export default function buildDriver(): void {
  execFileSync('mvn', ['--batch-mode', '--quiet', 'compile', `-Dredisson.version=${REDISSON_VERSION}`], {
    cwd: DRIVER_DIR,
    stdio: 'inherit',
  });
}
