import type { Identity } from '../config/identity.js';

/** The running CLI processes, as far as a change to a store concerns them. */
export interface LiveProcesses {
  /** Settles once they have the server as the store now has it. False if one could not connect. */
  applyStore(identity: Identity, server: string): Promise<boolean>;
  stopIdentity(identity: Identity): Promise<void>;
}
