import { Argument, program } from 'commander';
import { INSTALLERS } from './contenders/install.mjs';

program
  .name('npm run bench:peers --')
  .description('Installs the peers that the benchmark races, inside this repository and without root.')
  .addArgument(new Argument('[peers...]', 'the peers to install (default: all)').choices(Object.keys(INSTALLERS)))
  .parse();

for (const [name, install] of Object.entries(INSTALLERS)) {
  if (program.args.length > 0 && !program.args.includes(name)) continue;
  try {
    await install();
    console.log(`${name}: installed`);
  } catch (error) {
    console.error(`${name}: not installed: ${(error as Error).message}`);
    process.exitCode = 1;
  }
}
