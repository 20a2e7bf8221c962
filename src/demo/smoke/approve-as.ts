interface Answer {
  url: string;
  status: number;
  headers: Headers;
  location: string | null;
  text: string;
}

type HeaderValues = Record<string, string>;

/** A browser made of plain fetch: it keeps cookies, and follows redirects among the guard's own pages. */
export class Visitor {
  cookies = new Map<string, string>();

  constructor(readonly origin: string) {}

  async send(
    url: string,
    { headers, ...init }: Omit<RequestInit, 'headers'> & { headers?: HeaderValues } = {},
  ): Promise<Answer> {
    const cookie = [...this.cookies].map((pair) => pair.join('=')).join('; ');
    const target = new URL(url, this.origin);
    const response = await fetch(target, { ...init, redirect: 'manual', headers: { cookie, ...headers } });
    for (const line of response.headers.getSetCookie()) {
      const [name = '', value = ''] = line.split(/[=;]/);
      this.cookies.set(name, value);
    }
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

  async open(url: string): Promise<Answer> {
    const page = await this.send(url);
    return page.location?.startsWith(`${this.origin}/`) ? this.open(page.location) : page;
  }

  post(
    url: string,
    fields: Record<string, string>,
    headers: HeaderValues = { origin: this.origin },
  ): Promise<Answer> {
    return this.send(url, { method: 'POST', headers, body: new URLSearchParams(fields) });
  }

  /** Opens a page of the sample guard, picking a person on the way. */
  async openAs(url: string, personName: string): Promise<Answer> {
    const picker = await this.open(url);
    const person = new RegExp(`value="([^"]+)">${personName}<`).exec(picker.text)?.[1];
    if (!person) throw new Error(`Expected to pick ${personName}, but got ${picker.location ?? picker.text}`);
    const state = field(picker, 'state') ?? '';
    return this.open(`/sign-in/callback?${new URLSearchParams({ state, person })}`);
  }

  approve(consent: Answer, team = field(consent, 'team') ?? '', headers?: HeaderValues): Promise<Answer> {
    const account = field(consent, 'account') ?? '';
    return this.post(consent.url, { account, team, decision: 'approve' }, headers);
  }
}

export function field(page: Answer, name: string): string | undefined {
  return new RegExp(`name="${name}" value="([^"]*)"`).exec(page.text)?.[1];
}

/** Approves at the sample guard, for a team's id or the first one. Returns the callback URL, unvisited. */
export async function approveAs(
  authorizationUrl: string,
  personName: string,
  team?: string,
): Promise<string> {
  const visitor = new Visitor(new URL(authorizationUrl).origin);
  const answer = await visitor.approve(await visitor.openAs(authorizationUrl, personName), team);
  if (!answer.location) throw new Error(`The guard answered ${answer.status}: ${answer.text}`);
  return answer.location;
}
