import type { OAuthError } from '@modelcontextprotocol/sdk/server/auth/errors.js';
import { html } from '../../http/html.js';
import type { Page } from '../../http/page.js';

/** `back` gives the client the error. The person decides whether to go there. */
export function badRequestPage({ errorCode, message }: OAuthError, back: string): Page {
  return {
    title: 'This link does not work',
    body: html`<p>Nothing was shared. If you started connecting at ${new URL(back).host},
<a href="${back}">go back there</a>. Otherwise close this page.</p>
<p><small>For your administrator: ${errorCode}: ${message}</small></p>`,
  };
}
