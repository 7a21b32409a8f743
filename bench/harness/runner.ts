// Runs a suite: a warm-up of everything, interleaved rounds, and then the probes.
import { type Figures, type Metric, median } from '../metrics.js';
import type { Probe } from '../protocol.js';
import { describe } from '../report/format.js';
import { LIBRARIES, type LibraryId, type PeerId } from './libraries.js';
import { DEFAULTS, type Load, type LoadResult, type Outcome } from './load.js';
import type { Options } from './options.js';
import { type Command, NODE_24, commandFor } from './programs.js';
import { type Stage, type Topology, startStage } from './stages.js';
import { Team } from './team.js';
import { Worker } from './worker.js';

const PROBE_SECONDS = 600;
const WARM_UP_SHARE = 0.5;

interface Entry {
  load: Load;
  outcome: Outcome;
}

export class Runner {
  private readonly stages = new Map<Topology, Stage>();
  private readonly teams = new Map<string, Team>();

  constructor(private readonly options: Options) {}

  async run(loads: Load[]): Promise<LoadResult[]> {
    const entries = loads.map((load) =>
      this.entrants(load).map((library): Entry => ({ load, outcome: { library, rounds: [], figures: {} } })),
    );
    const timed = entries.flat().filter(({ load }) => !load.probe);
    for (const entry of timed) await this.attempt(entry, 'warm-up');
    for (let round = 1; round <= this.options.rounds; round++) {
      // Back and forth, so that nobody always runs after the same library.
      for (const entry of round % 2 ? timed : timed.toReversed()) await this.attempt(entry, 'round');
    }
    for (const entry of entries.flat()) if (entry.load.probe) await this.attempt(entry, 'round');

    return loads.map(({ id, title }, index) => ({
      id,
      title,
      outcomes: entries[index]!.map(({ outcome }) => ({
        ...outcome,
        figures: outcome.error ? {} : medians(outcome.rounds),
      })),
    }));
  }

  async stage(topology: Topology): Promise<Stage> {
    if (!this.stages.has(topology)) this.stages.set(topology, await startStage(topology));
    return this.stages.get(topology)!;
  }

  async stop(): Promise<void> {
    await Promise.all([...this.teams.values()].map((team) => team.stop()));
    await Promise.all([...this.stages.values()].map((stage) => stage.stop()));
  }

  private entrants({ probe, peers, call = DEFAULTS.call }: Load): LibraryId[] {
    const competes = (peer: PeerId): boolean => {
      const { calls, commit } = LIBRARIES[peer];
      return !probe && (commit !== undefined || (peers?.includes(peer) ?? calls!.includes(call)));
    };
    return this.options.libraries.filter((library) => library === 'latchwork' || competes(library));
  }

  private async attempt({ load, outcome }: Entry, purpose: 'warm-up' | 'round'): Promise<void> {
    if (outcome.error) return;
    const command = commandFor(
      outcome.library,
      load.node24 ? NODE_24 : this.options.node,
      this.options.profile,
    );
    const team = this.team(command, outcome.library);
    const settings = { ...DEFAULTS, ...load };
    const seconds = this.options.seconds * settings.length;
    const label = `${load.id.padEnd(22)} ${outcome.library.padEnd(26)}`;
    try {
      const stage = await this.stage(settings.topology);
      if (!load.probe) await team.learn(settings, stage);
      if (purpose === 'warm-up') return await team.warmUp(settings, stage, seconds * WARM_UP_SHARE);
      const figures = await (load.probe
        ? runProbe(command, load.probe)
        : team.measure(settings, stage, seconds));
      outcome.rounds.push(figures);
      console.error(label, describe(figures));
    } catch (error) {
      outcome.error = (error as Error).message;
      console.error(label, 'FAILED', outcome.error);
      await team.stop(); // Its other flows may still be running.
    }
  }

  private team(command: Command, library: LibraryId): Team {
    const key = command.join(' ');
    if (!this.teams.has(key)) this.teams.set(key, new Team(command, LIBRARIES[library].runtime));
    return this.teams.get(key)!;
  }
}

async function runProbe(command: Command, probe: Probe): Promise<Figures> {
  const stage = await startStage('single');
  const worker = new Worker(command);
  try {
    return await worker.ask<Figures>({ op: 'probe', probe, endpoint: stage.endpoint }, PROBE_SECONDS);
  } finally {
    await worker.stop();
    await stage.stop();
  }
}

function medians(rounds: Figures[]): Figures {
  const metrics = new Set(rounds.flatMap((figures) => Object.keys(figures) as Metric[]));
  return Object.fromEntries(
    [...metrics].map((metric) => [metric, median(rounds.map((figures) => figures[metric] ?? 0))]),
  );
}
