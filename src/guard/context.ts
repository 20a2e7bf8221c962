import type { Logger } from '../config/create-logger.js';
import type { GuardConfig } from './config/guard-config.js';
import type { Resource } from './resource.js';
import type { Roster } from './roster.js';
import type { GuardStore } from './store/open-guard-store.js';
import type { Signer } from './tokens/signer.js';

/** What the endpoints of one guard share. */
export interface Context extends Pick<GuardConfig, 'name' | 'grantDays' | 'clientDocuments'> {
  resource: Resource;
  roster: Roster;
  store: GuardStore;
  signer: Signer;
  log: Logger;
}
