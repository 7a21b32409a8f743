import { Alarm, type Alarms } from '../../util/alarms.js';
import { type Exchange, replyOf } from '../../redis/call.js';
import { noop } from '../../util/noop.js';
import { now } from '../../util/time.js';

/** Once a majority has answered without settling the matter, how long the rest are waited for. */
const STRAGGLER_WAIT = 50;

/**
 * The same request to several servers. `decide` is asked after each reply, and its first answer stands. The
 * stragglers go on after that.
 */
export class Quorum extends Alarm implements Exchange {
  /** Undefined where a server has not answered. */
  readonly replies: (number | undefined)[];
  yes = 0;
  no = 0;
  pending: number;
  /** A majority has answered, and the rest have had their time. */
  stragglersTimedOut = false;
  settled = false;
  private error: Error | undefined;
  private onReply: (reply: number) => void = noop;
  private onError: (error: Error) => void = noop;

  constructor(
    readonly votes: readonly Exchange[],
    private readonly majority: number,
    private readonly alarms: Alarms,
    private readonly decide: (quorum: Quorum) => number | Error | undefined,
  ) {
    super();
    this.pending = votes.length;
    this.replies = votes.map(() => undefined);
    votes.forEach((vote, server) =>
      vote.listen(
        (reply) => {
          this.replies[server] = reply;
          if (reply > 0) this.yes++;
          else this.no++;
          this.pending--;
          this.review();
        },
        (error) => {
          this.error ??= error;
          this.pending--;
          this.review();
        },
      ),
    );
  }

  /** The earliest, since the lease that it started ends first. */
  get sentAt(): number {
    let earliest = 0;
    for (const { sentAt } of this.votes)
      if (sentAt > 0 && (earliest === 0 || sentAt < earliest)) earliest = sentAt;
    return earliest;
  }

  /** A minority's trouble is none of the caller's business. */
  get fault(): Error | undefined {
    const faults = this.votes.filter((vote) => vote.fault);
    return this.votes.length - faults.length < this.majority ? faults[0]?.fault : undefined;
  }

  listen(onReply: (reply: number) => void, onError: (error: Error) => void): void {
    this.onReply = onReply;
    this.onError = onError;
  }

  cancel(): void {
    this.settled = true;
    this.alarms.clear(this);
    for (const vote of this.votes) vote.cancel();
  }

  ring(): void {
    this.stragglersTimedOut = true;
    this.review();
  }

  private review(): void {
    const { settled } = this;
    const answered = this.yes + this.no;
    const hopeless = this.pending === 0 || answered + this.pending < this.majority;
    const answer = this.decide(this) ?? (hopeless ? this.error : undefined);
    if (settled) return;
    if (answer === undefined) {
      const waiting = this.stragglersTimedOut || this.position >= 0;
      if (answered >= this.majority && !waiting) this.alarms.set(this, now() + STRAGGLER_WAIT);
      return;
    }
    this.settled = true;
    this.alarms.clear(this);
    if (typeof answer === 'number') this.onReply(answer);
    else this.onError(answer);
  }
}

/** The answers of all servers, or of a majority if the rest are slow. */
export async function askMajority<Server, Answer>(
  servers: readonly Server[],
  alarms: Alarms,
  ask: (server: Server) => Promise<Answer>,
): Promise<Answer[]> {
  const answers: Answer[] = [];
  const questions = servers.map((server): Exchange => {
    const answered = ask(server).then((answer) => answers.push(answer));
    return { sentAt: 0, fault: undefined, cancel: noop, listen: (ok, fail) => void answered.then(ok, fail) };
  });
  const majority = Math.floor(servers.length / 2) + 1;
  const decide = ({ yes, pending, stragglersTimedOut }: Quorum): number | undefined =>
    yes >= majority && (pending === 0 || stragglersTimedOut) ? yes : undefined;
  await replyOf(new Quorum(questions, majority, alarms, decide));
  return answers;
}
