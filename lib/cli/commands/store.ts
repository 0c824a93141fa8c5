import type { Command } from 'commander';
import { registerObjectCommands } from './store/objects.js';
import { registerSetupCommands, registerTargetCommands } from './store/setup.js';
import { registerUpkeepCommands } from './store/upkeep.js';

export function register(program: Command): void {
  const store = program.command('store').description('keep objects under keys, spread over disks, nodes or buckets');
  registerSetupCommands(store);
  registerObjectCommands(store);
  registerUpkeepCommands(store);
  registerTargetCommands(store.command('target').description('add, drain, replace, move or remove a target'));
}
