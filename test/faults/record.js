import { crc32 } from 'node:zlib';

/** Milliseconds on a clock that all processes of the machine share. */
export const now = () => Number(process.hrtime.bigint() / 1000n) / 1000;

/** What a receiver notes of a message. Every body starts with a serial number that its sender gave it. */
export function sighting(id, body, priority) {
  return { id, serial: Number.parseInt(body.toString('latin1', 0, 12)), crc: crc32(body), priority };
}
