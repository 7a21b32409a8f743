import { createHash } from 'node:crypto';
import batch from './batch.lua';
import prelude from './prelude.lua';

/** One function of a script's `ops` table. */
export interface Operation {
  readonly script: Script;
  readonly name: string;
  /** Its success counts only once the replicas have it. A reply of zero or less is no success. */
  readonly durable: boolean;
  /** It must not queue behind another call's wait for replicas. */
  readonly urgent: boolean;
  /** Giving up would lose something for good, so it outwaits a doubt about the primary. */
  readonly patient: boolean;
}

/** A family of operations, any number of which run in one call. */
export class Script {
  readonly source: string;
  readonly sha: string;

  constructor(...parts: string[]) {
    this.source = [prelude, ...parts, batch].join('\n');
    this.sha = createHash('sha1').update(this.source).digest('hex');
  }

  operation(name: string, { durable = false, urgent = false, patient = false } = {}): Operation {
    return { script: this, name, durable, urgent, patient };
  }
}
