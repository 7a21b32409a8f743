import { createHash } from 'node:crypto';

/** A repeatable stream of choices. */
export class Random {
  private draws = 0;

  constructor(private readonly seed: string) {}

  /** An independent stream, so that one flow's timing does not shift another's choices. */
  fork(label: string | number): Random {
    return new Random(`${this.seed}/${label}`);
  }

  /** An integer from `least` to `most`. */
  between(least: number, most: number): number {
    const draw = createHash('sha256').update(`${this.seed}#${this.draws++}`).digest().readUInt32BE();
    return least + (draw % (most - least + 1));
  }

  percent(chance: number): boolean {
    return this.between(1, 100) <= chance;
  }

  pick<T>(items: readonly T[]): T {
    return items[this.between(0, items.length - 1)]!;
  }
}
