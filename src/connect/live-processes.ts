import type { Identity } from '../config/identity.js';

/** The running CLI processes, as far as a change to a store concerns them. */
export interface LiveProcesses {
  /** Whether one is waiting, close enough at hand that a head start would help it. */
  isLive(identity: Identity): boolean;
  /** Settles once they have the server as the store now has it. False if one could not connect. */
  applyStore(identity: Identity, server: string): Promise<boolean>;
  stopIdentity(identity: Identity): Promise<void>;
}
