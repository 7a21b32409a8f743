/** Bounds the memory of a client with a semaphore for each tenant. One that is forgotten is declared again. */
const MAX_REMEMBERED = 10_000;

/** How a caller uses a semaphore. totals.lua explains it. */
export type Use = 'expirable' | 'leased' | 'unowned';

/** The options that one client has applied. It applies each once, or pods that disagree would undo each other's. */
export class Declarations {
  /** False where Redis could not tell whether the limit is right, which a caller with a lease may yet find out. */
  private readonly settled = new Map<string, boolean>();

  /** Whether `declaration` is due. If so, it counts as made from now on. */
  begin(declaration: string, use: Use): boolean {
    const settled = this.settled.get(declaration);
    if (settled || (settled === false && use !== 'leased')) return false;
    this.settled.set(declaration, true);
    if (this.settled.size > MAX_REMEMBERED) this.settled.delete(this.settled.keys().next().value!);
    return true;
  }

  leaveUnsettled(declaration: string): void {
    this.settled.set(declaration, false);
  }

  forget(declaration: string): void {
    this.settled.delete(declaration);
  }
}
