// Where the time went, by the CPU profiles that workers left.
import { readFile, readdir } from 'node:fs/promises';
import type { Profiler } from 'node:inspector';
import { basename, join } from 'node:path';
import { PROFILES } from '../harness/programs.js';
import { sum } from '../metrics.js';

export async function busiestFunctions(count = 30): Promise<string> {
  const hits = new Map<string, number>();
  for (const file of await readdir(PROFILES)) {
    const { nodes } = JSON.parse(await readFile(join(PROFILES, file), 'utf8')) as Profiler.Profile;
    for (const { callFrame, hitCount = 0 } of nodes) {
      const { functionName, url, lineNumber } = callFrame;
      const place = `${functionName || '(anonymous)'} ${url && `${basename(url)}:${lineNumber + 1}`}`;
      if (functionName !== '(idle)') hits.set(place, (hits.get(place) ?? 0) + hitCount);
    }
  }
  const total = sum([...hits.values()]);
  const lines = [...hits]
    .sort(([, a], [, b]) => b - a)
    .slice(0, count)
    .map(([place, own]) => `${((own / total) * 100).toFixed(1).padStart(5)}%  ${place}`);
  return [`Own time while not idle, from ${PROFILES}:`, ...lines].join('\n');
}
