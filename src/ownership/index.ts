// Who may re-enter a lock, and who may release it. docs/ownership.md gives the rule and the method.
export { Claim, sealed } from './claim.js';
export { holdFinders } from './copies.js';
export { type Flow, type Holding, holdIn, holdsAnything } from './flow.js';
export { FormerHolders } from './former-holders.js';
export { Gate, type Gatekeeper } from './gate.js';
export { holdCount, holdsAwaiting, noteUntoldLoss, unlockOwn } from './owner.js';
export * from './permit-holders.js';
export { canTrack, checkCanTrack, currentFlow, startTracking, stopTracking } from './tracking.js';
export { bind, detach, outsideAnyFlow, runAsHolder } from './overrides.js';
