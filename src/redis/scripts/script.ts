import batch from './batch.lua';
import prelude from './prelude.lua';
import singleCall from './single-call.lua';

/** As a script's first line, it lets Dragonfly touch keys that are not in KEYS. To Redis it is a comment. */
const DRAGONFLY_FLAGS = '--!df flags=allow-undeclared-keys';

/** One Lua file, and the parts whose functions it calls. */
export interface LuaPart {
  readonly source: string;
  readonly needs: readonly LuaPart[];
}

export function luaPart(source: string, ...needs: LuaPart[]): LuaPart {
  return { source, needs };
}

/** Lua as Redis gets it. */
export class Program {
  readonly source: string;

  constructor(parts: readonly LuaPart[], main: string) {
    const inOrder = (part: LuaPart): string[] => [...part.needs.flatMap(inOrder), part.source];
    this.source = [DRAGONFLY_FLAGS, prelude, ...new Set(parts.flatMap(inOrder)), main].join('\n');
  }
}

interface Handling {
  /** Its success counts only once the replicas have it. A reply of zero or less is no success. */
  durable?: boolean;
  /** It lets a caller in. This implies `durable`. */
  grants?: boolean;
  /** It must not queue behind another call's wait for replicas. */
  urgent?: boolean;
  /** It returns what a caller took, so giving up would keep that from others. */
  givesBack?: boolean;
}

/** One function of the Lua table `ops`, and how the transport treats calls of it. */
export interface Operation extends Readonly<Required<Handling>> {
  readonly name: string;
  /** It is a command of Redis's own, sent outside any script. Its key only chooses the primary. */
  readonly plain: boolean;
  readonly script: Script;
  /** Only its own parts, for a batch of one: Redis creates a script's functions anew on each run. */
  readonly program: Program;
}

/** Operations that can share a batch, in which they run in the order of their calls. */
export class Script {
  private readonly parts: LuaPart[] = [];
  private combined: Program | undefined;

  get program(): Program {
    return (this.combined ??= new Program(this.parts, batch));
  }

  /** `part` defines `ops[name]`. */
  operation(name: string, part: LuaPart, handling: Handling = {}): Operation {
    const { grants = false, durable = grants, urgent = false, givesBack = false } = handling;
    this.parts.push(part);
    const program = new Program([part], `local operation = ops.${name}\n${singleCall}`);
    return { name, plain: false, script: this, program, durable, grants, urgent, givesBack };
  }
}

export function plainCommand(name: string): Operation {
  return { ...new Script().operation(name, luaPart('')), plain: true };
}
