// A program of its own. If `latchwork run` is killed outright, its lease runs out with nobody to stop the
// command. Its death ends our input, on which it has listed the command's processes, and we kill them.
import { createInterface } from 'node:readline';
import { Descendants, type KnownProcesses } from './descendants.js';
import type { Marker } from './marker.js';

const marker = JSON.parse(process.argv[2] ?? '') as Marker;
let known: KnownProcesses = [];

// Whoever kills every `node` or `latchwork`, or sends SIGTERM to a whole service, must leave us to clean up.
process.title = 'lock-guard';
process.on('SIGTERM', () => {});

createInterface({ input: process.stdin })
  .on('line', (line) => {
    // The last line is cut short if the writer died in the middle of it.
    if (line.endsWith(']]')) known = JSON.parse(line) as KnownProcesses;
  })
  .on('close', () => void new Descendants(marker, known).kill());
