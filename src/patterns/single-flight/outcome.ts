// An outcome as Redis stores it: a word for its kind, a colon, and the rest in devalue's format, which is JSON.
import { inspect } from 'node:util';
import { DevalueError, parse, stringify } from 'devalue';
import { KeyConflictError, quote, UnstorableResultError } from '../../errors.js';

const MAX_VALUE_BYTES = 2 ** 20;
const MAX_TEXT_LENGTH = 10_000;
/** devalue can write these, but an older Node could not read them. */
const NOT_IN_EVERY_NODE = /^(Temporal\.|Float16Array$)/;

interface Failure {
  name: string;
  message: string;
  code?: string | number;
}

const REDUCERS = {
  // In an array, since devalue takes an empty string to mean that a reducer does not apply.
  Buffer: (value: unknown) => Buffer.isBuffer(value) && [value.toString('base64')],
  Refused(value: unknown): void {
    const tag = (value as { [Symbol.toStringTag]?: string } | null)?.[Symbol.toStringTag];
    if (tag && NOT_IN_EVERY_NODE.test(tag)) throw new TypeError(`not every Node version has ${tag}`);
  },
};
const REVIVERS = { Buffer: ([base64]: [string]) => Buffer.from(base64, 'base64') };

const clip = (text: string): string => text.slice(0, MAX_TEXT_LENGTH);

function failureOf(error: unknown): Failure {
  const { name, message, code } = Object(error) as Record<string, unknown>;
  return {
    name: typeof name === 'string' ? clip(name) : 'Error',
    message: clip(typeof message === 'string' ? message : typeof error === 'string' ? error : inspect(error)),
    ...(typeof code === 'string' ? { code: clip(code) } : typeof code === 'number' && { code }),
  };
}

function whyUnstorable(error: unknown): string {
  if (!(error instanceof DevalueError)) return failureOf(error).message;
  const reason = error.message.includes('non-POJO') ? 'it has an instance of a class' : error.message;
  return error.path ? `${reason}, at ${quote(error.path)}` : reason;
}

/** A value that cannot be stored is an outcome too, so that its work is not run again. */
export function encodeValue(value: unknown): string {
  try {
    const text = stringify(value, REDUCERS);
    const bytes = Buffer.byteLength(text);
    if (bytes > MAX_VALUE_BYTES) throw new RangeError(`it takes ${bytes} bytes, and the limit is 1 MB`);
    return `value:${text}`;
  } catch (error) {
    return `unstorable:${stringify(clip(whyUnstorable(error)))}`;
  }
}

export function encodeFailure(error: unknown): string {
  return `failure:${stringify(failureOf(error))}`;
}

/** Gives a new copy of the value, or throws what the outcome stands for. */
export function decodeOutcome(objectName: string, outcome: string): unknown {
  const colon = outcome.indexOf(':');
  const content = (): unknown => parse(outcome.slice(colon + 1), REVIVERS);
  switch (outcome.slice(0, colon)) {
    case 'value':
      return content();
    case 'failure': {
      const { message, ...rest } = content() as Failure;
      throw Object.assign(new Error(message), rest);
    }
    case 'unstorable':
      throw new UnstorableResultError(objectName, content() as string);
    default:
      throw new KeyConflictError(objectName);
  }
}
