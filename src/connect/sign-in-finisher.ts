import type { Logger } from '../config/create-logger.js';
import type { Home } from '../config/home.js';
import type { RemoteServer } from '../config/server.js';
import { checkToken } from '../oauth/check-token.js';
import { exchangeCode } from '../oauth/exchange-code.js';
import type { Grant } from '../oauth/grant.js';
import { OAuthFailure, type OAuthFailureCode } from '../oauth/oauth-failure.js';
import type { OAuthCallback } from '../oauth/parse-oauth-callback.js';
import { revokeGrant } from '../oauth/revoke-grant.js';
import { validateCallback } from '../oauth/validate-callback.js';
import { oauthKey } from '../store/oauth-key.js';
import { readEntries } from '../store/read-entries.js';
import { writeEntry } from '../store/write-entry.js';
import type { CodeHistory } from './code-history.js';
import { ConnectError, explain, logProblem } from './connect-error.js';
import type { Discoveries } from './discoveries.js';
import type { FlowEndings } from './flow-endings.js';
import type { Flow, Flows } from './flows.js';
import type { LiveProcesses } from './live-processes.js';
import { cancelled, connected, type Outcome } from './outcome.js';
import type { ServerDirectory } from './server-directory.js';

interface FinisherParts {
  home: Home;
  servers: ServerDirectory;
  discoveries: Discoveries;
  flows: Flows;
  codes: CodeHistory;
  endings: FlowEndings;
  processes: LiveProcesses;
  log: Logger;
  assertEnabled(): Promise<void>;
}

/** Faults of the paste, not of the sign-in. */
const PASTE_FAULTS: OAuthFailureCode[] = ['state-mismatch', 'bare-code-refused', 'malformed-callback'];

/** The second half of a sign-in: from a callback, however it came, to a token in use. */
export class SignInFinisher {
  readonly #finishing = new Map<string, Promise<Outcome>>();

  constructor(private readonly parts: FinisherParts) {}

  /** Gives the outcome when the flow has ended. Throws when it is still open for another try. */
  finish(flow: Flow, callback: OAuthCallback): Promise<Outcome> {
    // After a double click the browser shows the second answer, so both get the real one.
    const key = `${flow.id} ${callback.kind === 'bare-code' ? callback.code : callback.params}`;
    const outcome =
      this.#finishing.get(key) ?? this.#finish(flow, callback).finally(() => this.#finishing.delete(key));
    this.#finishing.set(key, outcome);
    return outcome;
  }

  async #finish(flow: Flow, callback: OAuthCallback): Promise<Outcome> {
    const { home, flows, codes, endings, log, assertEnabled } = this.parts;
    await assertEnabled();
    // No code is spent on a token that could not be stored.
    await readEntries(home.configDir(flow.identity));
    const isBare = callback.kind === 'bare-code';
    // A provider that sees a code twice may revoke what it issued for it (RFC 6749, 4.1.2).
    const spent = codes.spending(isBare ? callback.code : (callback.params.get('code') ?? ''));
    if (spent && (isBare || spent.flowId === flow.id)) {
      throw new ConnectError(
        'code-spent',
        'That code has been tried already. If you are not connected, open the sign-in link again.',
      );
    }
    if (!flows.claim(flow)) throw new ConnectError('in-progress', 'This sign-in is already being finished.');

    let outcome: Outcome;
    try {
      outcome = await this.#redeem(flow, callback);
    } catch (error) {
      // Anything can be taken for a bare code, so its rejection proves nothing about the sign-in.
      if (
        error instanceof OAuthFailure &&
        (PASTE_FAULTS.includes(error.code) || (isBare && error.code === 'code-rejected'))
      ) {
        endings.reopen(flow);
        if (isBare && error.code === 'code-rejected') codes.spend(callback.code, flow, { rejected: true });
        throw error;
      }
      logProblem(log, flow.identity, error);
      outcome = { result: 'failed', ...explain(error) };
    }
    endings.end(flow, outcome);
    return outcome;
  }

  async #redeem(flow: Flow, callback: OAuthCallback): Promise<Outcome> {
    const { discoveries, codes, endings, processes } = this.parts;
    const { identity, handshake } = flow;
    const validated = validateCallback(handshake, callback);
    const server = this.#serverOf(flow);
    const fetch = discoveries.fetchFor(server);
    codes.spend(validated.get('code') ?? '', flow);
    const grant = await exchangeCode(handshake, validated, fetch);
    if (!(await this.#store(flow, server, grant))) return cancelled('cancelled');
    endings.markStored(flow);
    if (await processes.applyStore(identity, server.name)) return connected(flow);
    throw new ConnectError(
      'cli-failed',
      `Your sign-in is saved, but Claude could not load the tools of ${server.name} just now. ` +
        'It will try again with your next message.',
    );
  }

  /** False if the flow has ended meanwhile. A grant that is not stored is not left alive at the provider. */
  async #store(flow: Flow, server: RemoteServer, grant: Grant): Promise<boolean> {
    const { home, discoveries, flows } = this.parts;
    const configDir = home.configDir(flow.identity);
    const fetch = discoveries.fetchFor(server);
    const stillWanted = (): boolean => flows.byId(flow.id) !== undefined;
    let isStored = false;
    try {
      await checkToken(server, grant.accessToken, fetch, flow.handshake.discovery);
      // Asked first as well, so that a forgotten person's folder is not made again.
      isStored = stillWanted() && (await writeEntry(configDir, server, grant, { stillWanted }));
      return isStored;
    } finally {
      // At some providers revoking one token ends all of the account's, so an older entry forbids it.
      if (!isStored && !(await readEntries(configDir))[flow.key]?.accessToken)
        revokeGrant(server, grant, fetch);
    }
  }

  #serverOf({ identity, server: name, key }: Flow): RemoteServer {
    const server = this.parts.servers.find(identity, name);
    if (oauthKey(server) === key) return server;
    throw new ConnectError(
      'server-changed',
      `The address of ${name} changed during the sign-in. Connect again.`,
    );
  }
}
