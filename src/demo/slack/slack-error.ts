/** A call that Slack would reject as invalid. `code` is the `error` of its reply. */
export class SlackError extends Error {
  constructor(
    readonly code: string,
    readonly detail?: string,
  ) {
    super(detail ? `${code}: ${detail}` : code);
  }
}

/** A refusal that a correct app meets too, such as a modal that was just closed. It is no violation. */
export class ExpectedSlackError extends SlackError {}
