import { APP_HOME, isDirectMessage, type Place, placeKey } from '../db/place.js';

/** A paste can finish what began in the same area: one thread, or all of a person's DM and App Home. */
export function pasteArea(place: Place): string {
  return placeKey(isDirectMessage(place) ? APP_HOME : place);
}
