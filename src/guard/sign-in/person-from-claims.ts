import { Refusal } from '../pages/refusal.js';
import { foldEmail, type Person } from '../roster.js';

export const GOOGLE = 'https://accounts.google.com';

/** Teams are made of addresses, so an address counts only if the provider vouches for it. */
export function personFromClaims(
  claims: { iss: string; sub: string; [name: string]: unknown },
  requiredClaims: Record<string, string>,
): Person {
  const email = typeof claims.email === 'string' ? foldEmail(claims.email) : '';
  // Amazon Cognito sends the boolean as a string.
  if (!email || (claims.email_verified !== true && claims.email_verified !== 'true')) {
    throw new Refusal(
      403,
      'Your email address is not verified',
      'Verify it with the service you signed in to, then open the link from your app again.',
    );
  }

  // Anyone can open a private Google account under a work address and keep it after leaving. It has no `hd`.
  const isPrivateAccount = claims.iss === GOOGLE && !claims.hd && !email.endsWith('@gmail.com');
  const unmet = Object.keys(requiredClaims).find((name) => claims[name] !== requiredClaims[name]);
  if (isPrivateAccount || unmet) {
    throw new Refusal(
      403,
      'That account is from somewhere else',
      'Open the link from your app again, and sign in with your work account.',
      `The ${unmet ?? 'hd'} claim is missing or has another value.`,
    );
  }
  return { subject: claims.sub, email, name: (typeof claims.name === 'string' && claims.name) || email };
}
