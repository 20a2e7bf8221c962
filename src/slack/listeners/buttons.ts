import type { App, BlockButtonAction } from '@slack/bolt';
import type { FlowEndings } from '../../connect/flow-endings.js';
import type { Flow, Flows } from '../../connect/flows.js';
import { cancelled } from '../../connect/outcome.js';
import type { ServerDirectory } from '../../connect/server-directory.js';
import { needsSignIn, type Statuses } from '../../connect/statuses.js';
import type { Audit } from '../../db/audit.js';
import { APP_HOME, isDirectMessage, type Place } from '../../db/place.js';
import { type Caller, createCaller } from '../caller.js';
import type { Messenger, Surface } from '../messenger.js';
import { asInitiator, type CommandParts, runCommand } from '../run-command.js';
import type { Approvals } from '../turns/approvals.js';
import { cardModal, notice } from '../views/blocks.js';
import { type ActionId, type ButtonValue, readActionId, readButtonValue } from '../views/button-value.js';
import { offerCard, pasteModal, staleSignInCard } from '../views/sign-in-cards.js';

interface ButtonParts extends CommandParts {
  flows: Flows;
  endings: FlowEndings;
  servers: ServerDirectory;
  statuses: Statuses;
  approvals: Approvals;
  messenger: Messenger;
  audit: Audit;
}

interface Click {
  action: ActionId;
  value: ButtonValue;
  caller: Caller;
  /** The private card that the button is on. */
  surface?: Surface;
  triggerId: string;
}

export function listenToButtons(app: App, parts: ButtonParts): void {
  const { messenger, gate, tasks, audit } = parts;
  app.action<BlockButtonAction>({ type: 'block_actions' }, async ({ ack, body, action: pressed }) => {
    await ack();
    const action = readActionId(pressed.action_id);
    const value = readButtonValue(pressed.value);
    if (!action || !value) return;
    const user = body.user.id;
    const place = { channel: value.channel, thread: value.thread };
    const isOwn = value.owner === user;
    const surface = isOwn ? surfaceOf(body) : undefined;
    // A click on a card at the top of a channel is answered there: its thread may have no reply yet.
    const isAtTop = body.container?.is_ephemeral && !body.container.thread_ts && action === 'lock';
    const visibleAt = isAtTop ? { ...place, thread: '' } : place;
    const clicked = surface?.kind === 'home' ? undefined : surface;
    const caller = createCaller(messenger, {
      user,
      place,
      ts: Number(pressed.action_ts),
      visibleAt,
      clicked,
    });

    tasks.run(() =>
      gate.admit(caller, async () => {
        if (isOwn || !value.owner)
          return press(parts, { action, value, caller, surface, triggerId: body.trigger_id });
        audit.record(user, 'refusal', place, `${action}: someone else's button`);
        if (!isDirectMessage(place)) await caller.tell(notice('That button is for someone else.'));
      }),
    );
  });
}

function surfaceOf({ view, container, response_url: url, user }: BlockButtonAction): Surface {
  if (view) return view.type === 'home' ? { kind: 'home', user: user.id } : { kind: 'modal', id: view.id };
  if (container.is_ephemeral) return { kind: 'response', url };
  return { kind: 'message', channel: container.channel_id, ts: container.message_ts };
}

async function press(parts: ButtonParts, click: Click): Promise<unknown> {
  const { locks, list, approvals, signIns } = parts;
  const { action, value, caller, surface } = click;
  switch (action) {
    case 'lock':
      return carryOnIn(parts, await locks.lock(caller), click);
    case 'new_1on1':
      return carryOnIn(parts, await locks.openThread(caller), click);
    case 'release':
      return locks.release(caller);
    case 'connections':
    case 'previous_page':
    case 'next_page':
      if (surface?.kind === 'home') return list.showHome(caller.user, value.page);
      return asInitiator(parts, caller, () => list.show(caller, value.page));
    case 'connect':
    case 'disconnect': {
      const answered = surface?.kind === 'home' ? await inModal(parts, click) : caller;
      return runCommand(parts, answered, { name: action, server: value.server ?? '' });
    }
    case 'open_link':
    case 'paste':
    case 'cancel':
      // Not in the line of `asInitiator`: Cancel and a modal cannot wait for a slow provider.
      return signIns.asInitiator(caller, async () => {
        const flow = parts.flows.byId(value.flow ?? 0);
        return flow?.identity === caller.user
          ? pressOnFlow(parts, flow, click)
          : caller.show(staleSignInCard(value));
      });
    case 'allow':
    case 'allow_thread':
    case 'deny':
      return approvals.answer(caller, value.approval ?? '', action);
  }
}

async function pressOnFlow(
  { signIns, endings, messenger }: ButtonParts,
  flow: Flow,
  { action, surface, triggerId }: Click,
): Promise<unknown> {
  // Each click brings a new `response_url`, and for a card that was typed for, the first.
  if (surface?.kind !== 'modal' || flow.place.channel === APP_HOME.channel) signIns.track(flow, surface);
  if (action === 'cancel') return endings.end(flow, cancelled('cancelled'));
  if (action !== 'paste') return undefined;
  const view = pasteModal(flow);
  return surface?.kind === 'modal'
    ? messenger.updateModal(surface.id, view)
    : messenger.openModal(triggerId, view);
}

/** App Home has no place for an answer. The modal opens first, since its trigger lasts three seconds. */
async function inModal({ messenger }: ButtonParts, { caller, triggerId }: Click): Promise<Caller> {
  const clicked = await messenger.openModal(triggerId, cardModal(notice('One moment…')));
  return createCaller(messenger, { ...caller, clicked });
}

/** The person wanted their accounts, and now has a 1on1 to use them in. */
async function carryOnIn(
  parts: ButtonParts,
  place: Place | undefined,
  { caller, value, surface }: Click,
): Promise<void> {
  const { messenger, list, servers, statuses, turns } = parts;
  if (!place) return;
  const { user, ts } = caller;
  const isNew = place.thread !== caller.place.thread;
  await messenger.update(surface, notice(isNew ? 'I opened a 1on1 for you in a new thread.' : 'Done.'));
  const inThread = createCaller(messenger, { user, place, ts });
  const { server } = value;
  asInitiator(parts, inThread, async () => {
    if (server === undefined) return list.show(inThread);
    const status = await statuses.of(user, servers.find(user, server));
    return needsSignIn(status)
      ? inThread.tell(offerCard(status, { ...place, owner: user }))
      : turns.resume(user, server);
  });
}
