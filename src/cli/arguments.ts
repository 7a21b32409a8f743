import { parseArgs } from 'node:util';
import ms from 'ms';
import { CliError } from './exit-codes.js';

const SHARED_OPTIONS = {
  url: { type: 'string' },
  cluster: { type: 'boolean' },
  sentinel: { type: 'string' },
  'tls-servername': { type: 'string' },
  'key-prefix': { type: 'string' },
  timeout: { type: 'string' },
  json: { type: 'boolean' },
  help: { type: 'boolean', short: 'h' },
  version: { type: 'boolean' },
} as const;

const COMMAND_OPTIONS = {
  list: { watch: { type: 'boolean' } },
  inspect: {},
  unlock: { yes: { type: 'boolean', short: 'y' } },
  clear: { yes: { type: 'boolean', short: 'y' } },
  run: {
    wait: { type: 'string' },
    'once-within': { type: 'string' },
    lease: { type: 'string' },
    'kill-after': { type: 'string' },
  },
} as const;

/** The library's lower bound for leases and the like, checked here so that the message names the flag. */
export const SHORTEST_LEASE = 10;

const DEFAULT_LEASE = 30_000;

const OPTIONS = {
  ...SHARED_OPTIONS,
  ...COMMAND_OPTIONS.list,
  ...COMMAND_OPTIONS.unlock,
  ...COMMAND_OPTIONS.run,
};

export type Flags = ReturnType<typeof parseArgs<{ options: typeof OPTIONS }>>['values'];

/** What was typed, before any check of whether it makes sense. */
export interface Arguments {
  flags: Flags;
  words: string[];
  /** How many of `words` come before `--`. */
  ownWords: number;
}

export interface Invocation {
  command: keyof typeof COMMAND_OPTIONS;
  /** A lock's name, or the pattern of `list`. */
  name: string;
  /** The program that `run` starts, and its arguments. */
  argv: string[];
  flags: Flags;
}

export function readArguments(args: string[]): Arguments {
  const { values, positionals, tokens } = parseArgs({
    args,
    options: OPTIONS,
    allowPositionals: true,
    tokens: true,
  });
  const terminator = tokens.find((token) => token.kind === 'option-terminator');
  const passedOn = terminator ? args.length - terminator.index - 1 : 0;
  return { flags: values, words: positionals, ownWords: positionals.length - passedOn };
}

/** Its messages repeat none of the words, any of which may be a misplaced URL or password. */
export function toInvocation({ flags, words, ownWords }: Arguments): Invocation {
  const [command = '', name = command === 'list' ? '*' : '', ...argv] = words;
  if (!isCommand(command))
    throw new CliError('USAGE', 'Give a command: list, inspect, unlock, clear or run.');
  const foreign = Object.keys(flags).find(
    (flag) => !(flag in SHARED_OPTIONS || flag in COMMAND_OPTIONS[command]),
  );
  if (foreign) throw new CliError('USAGE', `--${foreign} is not an option of ${command}.`);
  if (command === 'run') {
    if (ownWords !== 2 || !name || !argv[0]) throw new CliError('USAGE', 'Write: run NAME -- COMMAND...');
  } else if (!name || argv.length > 0) {
    throw new CliError(
      'USAGE',
      `${command} takes one ${command === 'list' ? 'PATTERN, in quotes' : 'NAME'}.`,
    );
  }
  return { command, name, argv, flags };
}

function isCommand(word: string): word is Invocation['command'] {
  return Object.hasOwn(COMMAND_OPTIONS, word);
}

export function leaseOf(flags: Flags): number {
  return duration(flags, 'lease', SHORTEST_LEASE) ?? DEFAULT_LEASE;
}

/** A bare number is refused: it means seconds to flock and milliseconds to the library. */
export function duration(
  flags: Flags,
  flag: 'timeout' | keyof typeof COMMAND_OPTIONS.run,
  least = 0,
): number | undefined {
  const text = flags[flag];
  if (text === undefined) return undefined;
  const value = /^0$|[a-z]$/i.test(text) ? ms(text as ms.StringValue) : NaN;
  if (value >= least) return value;
  if (value >= 0) throw new CliError('USAGE', `--${flag} must be at least ${least}ms.`);
  throw new CliError('USAGE', `--${flag} takes a duration with a unit, such as 500ms, 30s or 5m.`);
}
