export const ACK_WITHIN = 3000;

export interface Envelope {
  type: 'events_api' | 'interactive' | 'slash_commands';
  payload: object;
  /** Which retry of an event this is. */
  retry?: number;
}

export type Outcome = { status: 'acked'; payload?: Record<string, unknown> } | { status: 'late' | 'offline' };

/** How Slack reaches the app. */
export interface Transport {
  send(envelope: Envelope): Promise<Outcome>;
  /** Resolves once the app can be reached. */
  connected(): Promise<void>;
  onConnect?: () => void;
  close(): void;
}
