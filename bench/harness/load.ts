// What a load is, and what comes of running one.
import type { Figures } from '../metrics.js';
import type { Probe, Workload } from '../protocol.js';
import type { LibraryId, PeerId } from './libraries.js';
import type { Topology } from './stages.js';
import type { Target } from './targets.js';

export interface Settings extends Workload {
  topology: Topology;
  /** A round's length, as a multiple of `--seconds`. */
  length: number;
}

export const DEFAULTS: Settings = {
  pattern: 'cycles',
  call: 'lock',
  clients: 1,
  flows: 1,
  names: 'fresh',
  nameLength: 16,
  section: 'empty',
  permits: 1,
  topology: 'single',
  length: 1,
};

export interface Load extends Partial<Settings> {
  id: string;
  title: string;
  targets: Target[];
  /** By default, every peer that has the call. */
  peers?: PeerId[];
  node24?: boolean;
  /** Runs once, in place of the rounds. */
  probe?: Probe;
}

export interface Suite {
  id: string;
  loads: Load[];
}

export interface Outcome {
  library: LibraryId;
  rounds: Figures[];
  /** The median of the rounds, or nothing after an error. */
  figures: Figures;
  error?: string;
}

export interface LoadResult {
  id: string;
  title: string;
  outcomes: Outcome[];
}
