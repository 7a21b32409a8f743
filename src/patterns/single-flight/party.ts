/** The callers in one client that ask for the same name and fingerprint, and what Redis has told them. */
export class Party {
  /** The runner counts too. */
  size = 0;
  /** The id of the flight that they wait for. */
  following: string | undefined;
  /** The last answer: an encoded outcome, or null for another fingerprint. */
  answer: string | null = null;
  /** A caller that came later than this may have come after the flight's end, and is not given its answer. */
  cutoff = 0;

  /** The flight `id` had not ended by `time`. */
  follow(id: string, time: number): void {
    this.following = id;
    this.cutoff = time;
  }

  /** The answer was still true at `time`. */
  conclude(answer: string | null, time: number): void {
    this.following = undefined;
    this.answer = answer;
    this.cutoff = Math.max(this.cutoff, time);
  }
}
