/** Something the operator must change. The message names the place, the cause and the fix. */
export class ConfigError extends Error {
  override readonly name = 'ConfigError';
}
