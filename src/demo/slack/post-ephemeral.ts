import { APP, type Content, type Message, type Place, type Workspace } from './workspace.js';

/** Posts as the app. Returns nothing where Slack would say "ok" and show nothing. */
export function postEphemeral(
  workspace: Workspace,
  place: Place,
  onlyFor: string,
  content: Content,
): Message | undefined {
  if (place.thread && workspace.feed(place).length === 0) {
    workspace.violations.push('An ephemeral was posted to a thread with no real reply, where nobody sees it');
    return undefined;
  }
  return workspace.post({ ...place, ...content, user: APP.userId, onlyFor });
}
