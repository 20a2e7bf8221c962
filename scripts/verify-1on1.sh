#!/bin/sh
# The smoke test: the real bot and the real Claude CLI, with verify-data as SLAUDE_HOME. It needs no account or key.
set -eu
cd "$(dirname "$0")/.."

if [ "$(uname -s)" != Linux ]; then
  echo 'SKIP  This needs Linux: on macOS the Claude CLI keeps its tokens in the Keychain. Run it inside the image.'
  exit 0
fi
if [ ! -f dist/cli/verify-1on1.js ]; then
  echo 'FAIL  There is no build to check. Run `npm ci` first.'
  exit 1
fi
exec node dist/cli/verify-1on1.js
