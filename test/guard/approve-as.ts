/** A browser made of plain fetch: it keeps cookies, and follows redirects among the guard's own pages. */
export class Visitor {
  cookies = new Map();

  constructor(readonly origin) {}

  async send(url, { headers, ...init } = {}) {
    const cookie = [...this.cookies].map((pair) => pair.join('=')).join('; ');
    const target = new URL(url, this.origin);
    const response = await fetch(target, { ...init, redirect: 'manual', headers: { cookie, ...headers } });
    for (const line of response.headers.getSetCookie()) this.cookies.set(...line.split(';')[0].split('='));
    const next = response.headers.get('location');
    const location = next && new URL(next, target).href;
    return {
      url: target.href,
      status: response.status,
      headers: response.headers,
      location,
      text: await response.text(),
    };
  }

  async open(url) {
    const page = await this.send(url);
    return page.location?.startsWith(`${this.origin}/`) ? this.open(page.location) : page;
  }

  post(url, fields, headers = { origin: this.origin }) {
    return this.send(url, { method: 'POST', headers, body: new URLSearchParams(fields) });
  }

  /** Opens a page of the sample guard, picking a person on the way. */
  async openAs(url, personName) {
    const picker = await this.open(url);
    const person = new RegExp(`value="([^"]+)">${personName}<`).exec(picker.text)?.[1];
    if (!person) throw new Error(`Expected to pick ${personName}, but got ${picker.location ?? picker.text}`);
    return this.open(`/sign-in/callback?${new URLSearchParams({ state: field(picker, 'state'), person })}`);
  }

  approve(consent, team = field(consent, 'team'), headers = undefined) {
    return this.post(consent.url, { account: field(consent, 'account'), team, decision: 'approve' }, headers);
  }
}

export function field(page, name) {
  return new RegExp(`name="${name}" value="([^"]*)"`).exec(page.text)?.[1];
}

/** Approves at the sample guard, for a team's id or the first one. Returns the callback URL, unvisited. */
export async function approveAs(authorizationUrl, personName, team = undefined) {
  const visitor = new Visitor(new URL(authorizationUrl).origin);
  const answer = await visitor.approve(await visitor.openAs(authorizationUrl, personName), team);
  if (!answer.location) throw new Error(`The guard answered ${answer.status}: ${answer.text}`);
  return answer.location;
}
