import type { SenderRateLimitSetting } from '../protocol/settings.js';

/** Whom a key belongs to. */
export interface Caller {
  role: 'admin' | 'metrics' | 'client';
  /** What receivers see as `sender`. */
  name: string;
  canSend: ReadonlySet<string>;
  rateLimit: SenderRateLimitSetting | null;
}

/**
 * Who may use a route besides the admin: a client that may send its `:type`, the client named by its `:client`,
 * any client (the handler narrows the answer), or the metrics key.
 */
export type Access = 'admin' | 'sender' | 'owner' | 'any-client' | 'metrics';

export const ADMIN: Caller = { role: 'admin', name: 'admin', canSend: new Set(), rateLimit: null };
export const METRICS_READER: Caller = { ...ADMIN, role: 'metrics', name: 'metrics' };

export function mayAccess(
  caller: Caller,
  access: Access,
  target: { client: string; messageType: string },
): boolean {
  if (caller.role === 'admin') return true;
  if (caller.role === 'metrics') return access === 'metrics';
  if (access === 'sender') return caller.canSend.has(target.messageType) || caller.canSend.has('*');
  return access === 'any-client' || (access === 'owner' && caller.name === target.client);
}
