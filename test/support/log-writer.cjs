// Writes a file into a store in random pieces, and prints each length that sync() has acknowledged.
// Forked with STORE and FILE. One message gives the key and the pieces; a second has it write the rest and close.
const { readFileSync, writeSync } = require('node:fs');
const { once } = require('node:events');
const { openStore } = require('../../dist/store/index.js');

async function main(location, file) {
  const bytes = readFileSync(file);
  const store = await openStore(location, { background: 'none' });
  const [message] = await once(process, 'message');
  const writer = await store.create(message.key);
  const report = (line) => writeSync(1, `${line}\n`);
  report('0');
  try {
    for (const { length, isSynced } of message.pieces) {
      await writer.write(bytes.subarray(writer.length, writer.length + length));
      if (isSynced) report((await writer.sync()).length);
    }
    process.send('written');
    await once(process, 'message');
    await writer.write(bytes.subarray(writer.length));
    report((await writer.close()).length);
  } catch (error) {
    report(error.code);
  }
  await store.close();
  process.disconnect();
}

main(...process.argv.slice(2));
