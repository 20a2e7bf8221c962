import type { Agent } from '../agent/agent.js';
import { Pastes } from '../connect/pastes.js';
import { Statuses } from '../connect/statuses.js';
import type { Metrics } from '../ops/metrics.js';
import { ConnectionList } from '../slack/connection-list.js';
import { Gate } from '../slack/gate.js';
import { listenToButtons } from '../slack/listeners/buttons.js';
import { listenToCommands } from '../slack/listeners/commands.js';
import { listenToMessages } from '../slack/listeners/messages.js';
import { listenToPasteModal } from '../slack/listeners/paste-modal.js';
import { listenToPeople } from '../slack/listeners/people.js';
import { LockActions } from '../slack/lock-actions.js';
import { Members } from '../slack/members.js';
import { Messenger } from '../slack/messenger.js';
import { SignInActions } from '../slack/sign-in-actions.js';
import { findInstallation, slackApi } from '../slack/slack-api.js';
import { SlackLink } from '../slack/slack-link.js';
import { Tasks } from '../slack/tasks.js';
import { Approvals } from '../slack/turns/approvals.js';
import { TurnQueue } from '../slack/turns/turn-queue.js';
import { Allowances } from '../threads/allowances.js';
import { BlockedRequests } from '../threads/blocked-requests.js';
import { Deliveries } from '../threads/deliveries.js';
import { Threads } from '../threads/threads.js';
import { Unanswered } from '../threads/unanswered.js';
import { offboard } from './offboard.js';
import type { Core, SignInParts } from './open-core.js';

export interface SlackParts {
  link: SlackLink;
  tasks: Tasks;
  turns: TurnQueue;
  locks: LockActions;
  approvals: Approvals;
  messenger: Messenger;
  deliveries: Deliveries;
  unanswered: Unanswered;
  blocked: BlockedRequests;
}

/** Builds the Slack side of the bot. Each part takes what it names from those made before it. */
export async function wireSlack(
  core: Core & SignInParts,
  agent: Agent,
  metrics: Metrics,
): Promise<SlackParts> {
  const { settings, db, log, servers, endings, disconnector } = core;
  const api = slackApi(settings, log);
  const installation = await findInstallation(api);
  const base = {
    ...core,
    agent,
    installation,
    client: api.client,
    tasks: new Tasks(log),
    messenger: new Messenger(api, log),
    members: new Members(api.client, installation.teamId),
    threads: new Threads(db),
    allowances: new Allowances(db),
    blocked: new BlockedRequests(db),
    deliveries: new Deliveries(db),
    unanswered: new Unanswered(db),
    pastes: new Pastes(core),
    statuses: new Statuses({ ...core, cli: agent }),
  };
  const approvals = new Approvals({
    ...base,
    rules: servers.catalog.approvals,
    minutes: settings.SLAUDE_APPROVAL_MINUTES,
  });
  const turns = new TurnQueue({
    ...base,
    approvals,
    onTurnEnd: (result, seconds) => metrics.turns.observe({ result }, seconds),
  });
  const list = new ConnectionList(base);
  const signIns = new SignInActions({ ...base, list });
  const locks = new LockActions({ ...base, turns, managers: settings.SLAUDE_MANAGERS });
  const parts = { ...base, approvals, turns, list, signIns, locks, gate: new Gate(base) };

  endings.on('ended', (flow, outcome) => {
    base.tasks.run(async () => {
      const announced = signIns.announce(flow, outcome);
      if (outcome.result === 'connected') turns.resume(flow.identity, flow.server);
      await announced;
    });
  });

  const link = new SlackLink(settings, api, installation, log);
  listenToMessages(link.app, parts);
  listenToCommands(link.app, parts);
  listenToButtons(link.app, parts);
  listenToPasteModal(link.app, parts);
  listenToPeople(link.app, {
    ...parts,
    offboard: (user) => offboard(core, disconnector, user, { channel: 'slack', thread: '' }),
  });
  return { ...parts, link };
}
