import { createHash } from 'node:crypto';
import batch from './batch.lua';
import prelude from './prelude.lua';
import singleCall from './single-call.lua';

interface Handling {
  /** Its success counts only once the replicas have it. A reply of zero or less is no success. */
  durable?: boolean;
  /** It must not queue behind another call's wait for replicas. */
  urgent?: boolean;
  /** Giving up would lose something for good, so it outwaits a doubt about the primary. */
  patient?: boolean;
}

/** Lua as Redis gets it. */
export class Program {
  readonly sha: string;

  constructor(readonly source: string) {
    this.sha = createHash('sha1').update(source).digest('hex');
  }
}

/** A family of operations, any number of which run in one call. */
export class Script {
  readonly definitions: string;
  readonly program: Program;

  constructor(...parts: string[]) {
    this.definitions = [prelude, ...parts].join('\n');
    this.program = new Program(`${this.definitions}\n${batch}`);
  }

  operation(name: string, handling: Handling = {}): Operation {
    return new Operation(this, name, handling);
  }
}

/** One function of a script's `ops` table. */
export class Operation {
  readonly durable: boolean;
  readonly urgent: boolean;
  readonly patient: boolean;
  private own: Program | undefined;

  constructor(
    readonly script: Script,
    readonly name: string,
    { durable = false, urgent = false, patient = false }: Handling,
  ) {
    this.durable = durable;
    this.urgent = urgent;
    this.patient = patient;
  }

  /** For a call that travels alone. Redis creates a script's functions anew on each run, which costs more than the call. */
  get program(): Program {
    return (this.own ??= new Program(
      withoutUnused(this.script.definitions, singleCall.replace('OPERATION', `ops.${this.name}`)),
    ));
  }
}

/** Puts before `main` only the top-level definitions that it leads to. Lua defines a name before its use. */
function withoutUnused(definitions: string, main: string): string {
  const namesIn = (text: string): string[] => text.match(/ops\.\w+|\w+/g) ?? [];
  const uncommented = (text: string): string => text.replace(/^ *--.*\n/gm, '');
  const kept = [uncommented(main)];
  const used = new Set([...namesIn(kept[0]!), 'ops']);
  for (const statement of uncommented(definitions)
    .split(/^(?=local |function |ops\.|if )/m)
    .reverse()) {
    const defined = /^(?:local function|local|function|(?=ops\.))([\w., ]+)/.exec(statement)?.[1];
    if (defined && !namesIn(defined).some((name) => used.has(name))) continue;
    kept.unshift(statement);
    for (const name of namesIn(statement)) used.add(name);
  }
  return kept.join('');
}
