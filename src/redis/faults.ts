const PASSING_REPLY =
  /\b(LOADING|BUSY|TRYAGAIN|CLUSTERDOWN|MASTERDOWN|READONLY|NOREPLICAS|UNBLOCKED)\b|non local key|cluster is down|max number of clients|with replica instances/;
/** Envoy's words, then twemproxy's, which are the C library's. */
const UPSTREAM_FAILURE =
  /^(ERR )?(upstream (failure|protocol error)|no upstream host)|^ERR (Connection (refused|timed out|reset by peer)|Broken pipe|No route to host|Network is unreachable|Host is down|unknown)$/;
const BAN =
  /^NOPERM|unknown (redis )?command|not (allowed|supported|available|permitted)|unsupported|disabled/i;
const BAD_CERTIFICATE = /CERT|^UNABLE_TO_(GET|VERIFY)/;

export const NOT_A_CLUSTER = 'the server is one node of a cluster: pass an ioredis Cluster as redis';

/** A refusal that trying again will not mend. */
export class LastingFault extends Error {}

export function isReplyError(error: Error): boolean {
  return error.name === 'ReplyError';
}

/** Redis answers, but what it would grant now could not be trusted. */
export class Pause extends Error {
  constructor(
    message: string,
    /** The longest that it lasts on a healthy primary. That much does not count as an outage. */
    readonly duration: number,
  ) {
    super(message);
  }
}

/** Whether a proxy answered because the server behind it did not. The request may have run, or may yet. */
export function isUpstreamFailure(error: Error): boolean {
  return UPSTREAM_FAILURE.test(error.message);
}

/** Whether the same request may succeed a little later. */
export function isPassing(error: Error): boolean {
  if (isReplyError(error)) return PASSING_REPLY.test(error.message) || isUpstreamFailure(error);
  return !(error instanceof LastingFault) && !BAD_CERTIFICATE.test((error as { code?: string }).code ?? '');
}

/** Whether the server takes no writes until an operator has freed its memory or mended its disk. */
export function refusesWrites(error: Error): boolean {
  return isReplyError(error) && /\b(OOM|MISCONF)\b/.test(error.message);
}

/** For a command that the client can do without, but must send again after a passing fault. */
export function ignoreLasting(error: Error): undefined {
  if (isPassing(error)) throw error;
}

/** Whether the server has no such command, or keeps it from this user. */
export function isForbidden(error: Error): boolean {
  return isReplyError(error) && !isPassing(error) && !/^(NOAUTH|WRONGPASS|MOVED)/.test(error.message);
}

/** Stricter than `isForbidden`: the reply must say so, since a proxy words its outages in many ways. */
export function isPlainlyForbidden(error: Error): boolean {
  return isReplyError(error) && BAN.test(error.message);
}

/** ioredis attaches the failed command to an error, and AUTH's arguments are the password. */
export function withoutCommand(error: Error): Error {
  delete (error as { command?: unknown }).command;
  // A refused connection to a host with several addresses has no message of its own.
  error.message ||= (error as { code?: string }).code ?? 'the connection failed';
  return error;
}

/** If all fail, the reason is a passing fault where there is one: that server may yet answer. */
export function firstAnswer<T>(questions: Promise<T>[]): Promise<T> {
  return Promise.any(questions).catch(({ errors }: AggregateError) => {
    const faults = errors as Error[];
    throw faults.find(isPassing) ?? faults[0]!;
  });
}
