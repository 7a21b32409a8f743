/** Whether a client is closing, and what it waits for beside its own grants. */
export class Shutdown {
  private readonly controller = new AbortController();
  /** Aborts when the client starts to close. */
  readonly signal: AbortSignal = this.controller.signal;
  private dependents = 0;

  get hasDependents(): boolean {
    return this.dependents > 0;
  }

  /** Counts the things that would be lost if the client's connections ended. */
  addDependents(change: number): void {
    this.dependents += change;
  }

  begin(): void {
    this.controller.abort();
  }
}
