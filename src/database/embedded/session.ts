import { type PGlite, protocol } from '@electric-sql/pglite';
import { maintain } from './maintenance.js';

const { serialize } = protocol;

/** ReadyForQuery, outside any transaction. */
const idleReply = Buffer.from('Z\0\0\0\x05I', 'latin1');

/** The one PostgreSQL session, which connections use in turn. Calls must not overlap. */
export class Session {
  private idle = true;
  private usedSinceMaintenance = true;

  constructor(private readonly engine: PGlite) {}

  async exchange(request: Uint8Array): Promise<Uint8Array[]> {
    const reply: Uint8Array[] = [];
    // The calls that return the reply also parse it, and keep every parsed message for ever.
    await this.engine.execProtocolRawStream(request, {
      syncToFs: false,
      onRawData: (bytes) => reply.push(bytes.slice()),
    });
    const tail = Buffer.concat(reply.slice(-2).map((chunk) => chunk.subarray(-idleReply.length)));
    this.idle = tail.subarray(-idleReply.length).equals(idleReply);
    this.usedSinceMaintenance = true;
    return reply;
  }

  /** Leaves nothing of the last connection: no transaction, lock, setting or prepared statement. */
  async reset(): Promise<void> {
    // Sync would commit an unfinished extended query, so ROLLBACK goes first. After an error in such a query
    // everything before Sync is ignored, so it also goes after.
    const rollback = serialize.query('ROLLBACK');
    for (const request of [rollback, serialize.sync(), rollback, serialize.query('DISCARD ALL')]) {
      await this.exchange(request);
    }
  }

  /** False if a transaction or an extended query is open, and the caller should try again later. */
  async tryMaintenance(): Promise<boolean> {
    if (!this.idle) return false;
    if (this.usedSinceMaintenance) await maintain(this.engine);
    this.usedSinceMaintenance = false;
    return true;
  }

  async close(): Promise<void> {
    await this.reset();
    await this.engine.close();
  }
}
