/** What Redis said when it refused permits. */
export interface Shortage {
  readonly free: number;
  /** The free and the leased permits together. Redis counts them only for a request for several. */
  readonly reach: number | undefined;
}

/** What a counting queue knows of one call, beside how many permits it wants. */
export interface Counted {
  /** Its caller holds some of these permits, so a waiter that held it back might wait for ever. */
  readonly nested?: boolean;
  /** Of its latest attempt, unless it asked for one permit and there was none. */
  readonly shortage?: Shortage | undefined;
  /** A message came on its channel. */
  hear?(message: number): void;
}
