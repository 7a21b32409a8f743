import { randomBytes } from 'node:crypto';
import { openSync, unlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/**
 * What a command's descendants inherit, so that an orphan in a session of its own can still be found.
 * There is both a variable and an open file, because some programs drop the one and some the other.
 */
export interface Marker {
  id: string;
  creator: number;
  /** A deleted file with the id in its name. Absent on a read-only file system. */
  descriptor?: number;
}

export function createMarker(): Marker {
  const id = randomBytes(12).toString('hex');
  const path = join(tmpdir(), `latchwork-run-${id}`);
  try {
    const descriptor = openSync(path, 'wx', 0o600);
    unlinkSync(path);
    return { id, creator: process.pid, descriptor };
  } catch {
    return { id, creator: process.pid };
  }
}

/** The id is in the name, so that a run inside a run keeps both markers. */
export function variableOf({ id }: Marker): string {
  return `LATCHWORK_RUN_${id}`;
}
