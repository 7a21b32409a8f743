import fc from 'fast-check';
import { uniqueName } from './index.js';

/** Each step gets two small random numbers, to choose a client, a holder or an amount with. */
type Steps = Record<string, (a: number, b: number) => unknown>;

interface Model {
  steps: Steps;
  /** Compares Redis and the library with the model, after every step. */
  check(): Promise<void>;
  finish?(): Promise<void>;
}

/**
 * Runs random sequences of steps, each sequence on a fresh name. `weights` names the steps and says how often
 * each is drawn. MODEL_SEED and MODEL_RUNS widen the search.
 */
export async function checkModel(weights: Record<string, number>, createModel: (name: string) => Model) {
  const stepName = fc.constantFrom(
    ...Object.entries(weights).flatMap(([step, weight]) => Array(weight).fill(step)),
  );
  const sequences = fc.array(fc.tuple(stepName, fc.nat(59), fc.nat(59)), { maxLength: 30, size: 'max' });
  const property = fc.asyncProperty(sequences, async (sequence) => {
    const model = createModel(uniqueName('model'));
    for (const [step, a, b] of sequence) {
      await model.steps[step](a, b);
      await model.check();
    }
    await model.finish?.();
  });
  await fc.assert(property, {
    seed: Number(process.env.MODEL_SEED ?? 1),
    numRuns: Number(process.env.MODEL_RUNS ?? 20),
    includeErrorInReport: true,
    // Shrinking replays timeouts, and would outlast the test.
    endOnFailure: true,
  });
}

export const pick = <T>(items: T[], choice: number): T => items[choice % items.length];

/** Removes and gives one of `items`, or undefined if there are none. */
export const pull = <T>(items: T[], choice: number): T | undefined =>
  items.splice(choice % (items.length || 1), 1)[0];
