import { timingSafeEqual } from 'node:crypto';
import type { Signer } from '../tokens/signer.js';
import type { Caller } from './caller-finder.js';

/**
 * A client holds the upstream's session id with a seal naming its owner, so ownership needs no table and
 * outlives a restart. The team is sealed too: an upstream may have read it only when the session opened.
 */
export function sealSessionId(signer: Signer, { person, teamId }: Caller, upstreamId: string): string {
  return `${upstreamId}.${signer.seal(person.subject, teamId, upstreamId)}`;
}

/** The upstream's id, if the session is this caller's. */
export function unsealSessionId(signer: Signer, caller: Caller, sealedId: string): string | undefined {
  const upstreamId = sealedId.slice(0, sealedId.lastIndexOf('.'));
  const given = Buffer.from(sealedId);
  const expected = Buffer.from(sealSessionId(signer, caller, upstreamId));
  return given.length === expected.length && timingSafeEqual(given, expected) ? upstreamId : undefined;
}
