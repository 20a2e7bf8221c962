import type { App } from '@slack/bolt';
import type { Flows } from '../../connect/flows.js';
import { readPaste } from '../../connect/pastes.js';
import { createCaller } from '../caller.js';
import type { Messenger } from '../messenger.js';
import { asInitiator, type CommandParts } from '../run-command.js';
import { cardModal, notice } from '../views/blocks.js';
import { readButtonValue } from '../views/button-value.js';
import { PASTE, staleSignInCard } from '../views/sign-in-cards.js';

const NO_CODE =
  'There is no sign-in code in this. Copy the whole address from the address bar of the page you ended up on.';

export function listenToPasteModal(
  app: App,
  parts: CommandParts & { flows: Flows; messenger: Messenger },
): void {
  const { flows, signIns, gate, tasks, messenger } = parts;
  app.view(PASTE, async ({ ack, body, view }) => {
    const value = readButtonValue(view.private_metadata);
    const callback = readPaste(view.state.values[PASTE]?.[PASTE]?.value ?? '');
    if (!value || !callback) return ack({ response_action: 'errors', errors: { [PASTE]: NO_CODE } });
    await ack({
      response_action: 'update',
      view: cardModal(notice('Connecting…', ':hourglass_flowing_sand:')),
    });

    const user = body.user.id;
    const place = { channel: value.channel, thread: value.thread };
    const caller = createCaller(messenger, {
      user,
      place,
      ts: Date.now() / 1000,
      clicked: { kind: 'modal', id: view.id },
    });
    const finish = (): Promise<unknown> => {
      const flow = flows.byId(value.flow ?? 0);
      return flow?.identity === user
        ? signIns.pasteInModal(view.id, flow, callback)
        : caller.show(staleSignInCard(value));
    };
    tasks.run(() => gate.admit(caller, async () => asInitiator(parts, caller, finish)));
  });
}
