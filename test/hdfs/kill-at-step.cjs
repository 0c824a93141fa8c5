// Preloaded into the command: kills it just after its KILL_AT_STEP-th change to a name.
const fs = require('node:fs/promises');

let stepsLeft = Number(process.env.KILL_AT_STEP);
for (const name of ['link', 'rename', 'unlink']) {
  const real = fs[name];
  fs[name] = async (...args) => {
    await real(...args);
    if (--stepsLeft === 0) process.kill(process.pid, 'SIGKILL');
  };
}
