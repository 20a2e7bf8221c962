type FetchFailureCode = 'not-https' | 'forbidden-address' | 'timeout' | 'too-large' | 'network';

/** Why a guarded request got no reply. The message names the host alone: a path or query may hold a secret. */
export class FetchFailure extends Error {
  override readonly name = 'FetchFailure';

  constructor(
    readonly code: FetchFailureCode,
    message: string,
  ) {
    super(message);
  }
}
