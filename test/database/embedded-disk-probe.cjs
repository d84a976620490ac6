// Preloaded into every thread of embedded-host.js. Logs each fsync, and fails disk calls on request.
const fs = require('node:fs');

const { openSync, writeSync, fsyncSync } = fs;
const log = openSync(`${process.env.PROBE_DIR}/syncs`, 'a');
const faultFile = `${process.env.PROBE_DIR}/fault`;
const paths = new Map();

function failIfAsked(call, descriptor) {
  if (!fs.existsSync(faultFile)) return;
  const fault = JSON.parse(fs.readFileSync(faultFile, 'utf8'));
  if (fault.call === call && paths.get(descriptor)?.includes(fault.path)) {
    throw Object.assign(new Error(fault.code), { code: fault.code });
  }
}

fs.openSync = (path, ...rest) => {
  const descriptor = openSync(path, ...rest);
  paths.set(descriptor, String(path));
  return descriptor;
};
fs.writeSync = (descriptor, ...rest) => {
  failIfAsked('write', descriptor);
  return writeSync(descriptor, ...rest);
};
fs.fsyncSync = (descriptor) => {
  failIfAsked('fsync', descriptor);
  fsyncSync(descriptor);
  writeSync(log, `${paths.get(descriptor)}\n`);
};
