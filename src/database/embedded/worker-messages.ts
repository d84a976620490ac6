export interface WorkerTask {
  /** `create` makes a new database and ends the thread, which gives back the memory that takes. */
  job: 'create' | 'serve';
  folder: string;
}

/** Bytes of the PostgreSQL wire protocol, always whole messages. */
export interface Traffic {
  type: 'traffic';
  connectionId: number;
  bytes: Uint8Array<ArrayBuffer>;
}

export type ToWorker = Traffic | { type: 'disconnect' } | { type: 'close' };

export type FromWorker = Traffic | { type: 'ready' } | { type: 'failed'; reason: string };

/** Copies into memory of its own: a Buffer may share a pool, which must not be handed to another thread. */
export function traffic(connectionId: number, chunks: Uint8Array[]): Traffic {
  const bytes = new Uint8Array(chunks.reduce((total, chunk) => total + chunk.length, 0));
  let offset = 0;
  for (const chunk of chunks) {
    bytes.set(chunk, offset);
    offset += chunk.length;
  }
  return { type: 'traffic', connectionId, bytes };
}
