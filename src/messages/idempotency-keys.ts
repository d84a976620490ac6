import { hash } from 'node:crypto';
import { keyInRun, RUN_LENGTH } from '../sdk/made-up-keys.js';

const DIGEST_HEX_DIGITS = 32;
/** `WeirClient` names the keys that it makes up `~RUN.0`, `~RUN.1` and so on. A run starts with the time. */
const RUN_NAME = /^~[\da-f]{28}$/;
const RUN_NAME_LENGTH = 29;
const STORED_NUMBERS = Array.from({ length: RUN_LENGTH }, (_, number) =>
  number.toString(16).padStart(4, '0'),
);
const NUMBERS_BY_ENDING = new Map(STORED_NUMBERS.map((_, number) => [keyInRun('', number), number]));

/** The first and the last of some stored keys. */
export type KeyRange = [from: string, to: string];

interface StoredKey {
  key: string;
  run: string | null;
  numberInRun: number;
}

/** It is stored as a uuid. */
function digestOf(data: string | Buffer): string {
  return hash('sha256', data).slice(0, DIGEST_HEX_DIGITS);
}

/** A digest of all that makes a message the same message. */
export function fingerprintOf(settings: string, envelope: Buffer, body: Uint8Array): string {
  return digestOf(Buffer.concat([Buffer.from(settings), envelope, body]));
}

/** The form in which a sender's key is stored. The keys of a run are neighbours, and follow those of earlier runs. */
export function storedKey(sender: string, key: string): StoredKey {
  const numberInRun = NUMBERS_BY_ENDING.get(key.slice(RUN_NAME_LENGTH));
  const run = numberInRun === undefined ? undefined : storedRun(sender, key.slice(0, RUN_NAME_LENGTH));
  if (numberInRun === undefined || !run)
    return { key: digestOf(`${sender}/${key}`), run: null, numberInRun: 0 };
  return { key: `${run.prefix}${STORED_NUMBERS[numberInRun]}`, run: run.firstKey, numberInRun };
}

/** The stored keys that a made-up key or a whole run stands for. A sender's own key can never be forgotten early. */
export function rangeToForget(sender: string, entry: unknown): KeyRange | undefined {
  if (typeof entry !== 'string') return undefined;
  const { key, run } = storedKey(sender, RUN_NAME.test(entry) ? keyInRun(entry, RUN_LENGTH - 1) : entry);
  return run === null ? undefined : [entry.length === RUN_NAME_LENGTH ? run : key, key];
}

let latest: { sender: string; name: string; prefix: string; firstKey: string } | undefined;

/** Undefined if `name` is not a run's. The keys of a request nearly always share their run, so the latest is kept. */
function storedRun(sender: string, name: string): typeof latest {
  if (latest?.name === name && latest.sender === sender) return latest;
  if (!RUN_NAME.test(name)) return undefined;
  const prefix = name.slice(1, 13) + digestOf(`${sender}/${name}`).slice(0, 16);
  return (latest = { sender, name, prefix, firstKey: `${prefix}${STORED_NUMBERS[0]}` });
}
