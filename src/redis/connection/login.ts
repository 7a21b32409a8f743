import { isReplyError, LastingFault } from '../faults.js';

/** What a connection authenticates with. */
export interface Credentials {
  /** The default is the one in the `redis` option, if there is one. */
  username?: string;
  /** A password or a token. */
  password: string;
}

/** Gives the credentials for one new connection. */
export type CredentialsProvider = () => Credentials | Promise<Credentials>;

/** Either may be missing, as for a server that needs none. */
export interface LoginFields {
  username?: string | null;
  password?: string | null;
}

const REFUSAL = /^(WRONGPASS|NOAUTH)|invalid password/;

/** Logging in failed in a way that may pass. */
export class LoginFault extends Error {}

export function isLoginFailure(error: Error): boolean {
  return error instanceof LoginFault || (isReplyError(error) && REFUSAL.test(error.message));
}

/** Credentials that may change, and so are read for each new connection. */
export class Login {
  private hasWorked = false;

  constructor(private readonly source: () => LoginFields | Promise<LoginFields>) {}

  /** From the `credentials` option. `username` is the template's. */
  static provided(provider: CredentialsProvider, username: string | undefined): Login {
    return new Login(async () => {
      const given = (await provider()) as Credentials | undefined;
      if (typeof given?.password !== 'string' || typeof (given.username ?? '') !== 'string') {
        throw new LastingFault('credentials must give { username?, password }, with strings');
      }
      return { username: given.username ?? username, password: given.password };
    });
  }

  async read(): Promise<LoginFields> {
    try {
      const { username, password } = await this.source();
      return { username, password };
    } catch (cause) {
      if (cause instanceof LastingFault) throw cause;
      const reason = (cause as Error | undefined)?.message ?? String(cause);
      throw new LoginFault(`the credentials could not be fetched: ${reason}`, { cause });
    }
  }

  accepted({ password }: LoginFields): void {
    this.hasWorked ||= Boolean(password);
  }

  /** In a rotation the server may change first, so a refusal is ridden out once a password has worked. */
  judge(fault: Error): Error {
    return this.hasWorked && isLoginFailure(fault) ? new LoginFault(fault.message, { cause: fault }) : fault;
  }
}
