#!/usr/bin/env node
import { Command } from 'commander';

// Each command is imported when it runs, so none waits for another's libraries to load.
const program = new Command('slaude');

program
  .command('guard')
  .description('put an in-house MCP server behind per-person sign-in')
  .helpOption(false)
  .allowUnknownOption()
  .argument('[arguments...]');

await program.parseAsync();
