// Who takes part. Their settings are in libraries/ and java/.
import { RELEASE_0_1_0 } from '../../dev/builds.js';
import type { Call } from '../protocol.js';

export type Runtime = 'npm' | 'java';

export interface Library {
  label: string;
  runtime: Runtime;
  /** A file of libraries/, and its arguments. */
  program?: [string, ...string[]];
  calls?: Call[];
  /** A past commit of Latchwork, whose build the program runs on. It takes part only when it is named. */
  commit?: string;
}

const SEMAPHORE_CALLS: Call[] = ['lock', 'red', 'permit', 'withPermit'];

const libraries = {
  latchwork: { label: 'Latchwork', runtime: 'npm', program: ['latchwork'] },
  'latchwork-0.1.0': {
    label: 'Latchwork 0.1.0',
    runtime: 'npm',
    program: ['latchwork'],
    commit: RELEASE_0_1_0,
  },
  'redis-semaphore': {
    label: 'redis-semaphore',
    runtime: 'npm',
    program: ['redis-semaphore'],
    calls: SEMAPHORE_CALLS,
  },
  'redis-semaphore-pipelined': {
    label: 'redis-semaphore, pipelined',
    runtime: 'npm',
    program: ['redis-semaphore', '--auto-pipelining'],
    calls: SEMAPHORE_CALLS,
  },
  redlock: { label: 'redlock', runtime: 'npm', program: ['redlock'], calls: ['lock', 'red', 'multi'] },
  verrou: { label: 'Verrou', runtime: 'npm', program: ['verrou'], calls: ['lock'] },
  'node-redisson': { label: 'node-redisson', runtime: 'npm', program: ['node-redisson'], calls: ['lock'] },
  'rate-limiter-flexible': {
    label: 'rate-limiter-flexible, pipelined',
    runtime: 'npm',
    program: ['rate-limiter-flexible'],
    calls: ['consume'],
  },
  redisson: {
    label: 'Java Redisson',
    runtime: 'java',
    calls: [
      ...SEMAPHORE_CALLS,
      'fair',
      'fenced',
      'read',
      'write',
      'multi',
      'semaphore',
      'latch',
      'countDown',
    ],
  },
} satisfies Record<string, Library>;

export type LibraryId = keyof typeof libraries;
export type PeerId = Exclude<LibraryId, 'latchwork'>;
export const LIBRARIES: Record<LibraryId, Library> = libraries;
export const LIBRARY_IDS = Object.keys(libraries) as LibraryId[];
