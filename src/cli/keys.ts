import type { KeyView } from '../protocol/settings.js';
import { ifStill, readThenWrite } from '../sdk/read-then-write.js';
import { allPages, type CommonFlags, connect, unlessNotFound } from './connection.js';
import { note, print, table } from './output.js';

/** Makes the client too if it is new. `canSend` adds to what it may send, since its other keys are in use. */
export async function createKey(
  client: string,
  flags: CommonFlags & { canSend?: string[]; label?: string },
): Promise<void> {
  const bus = connect(flags);
  const canSend = await readThenWrite(
    () => unlessNotFound(bus.getClient(client)),
    async (current) => {
      const types = [...new Set([...(current?.canSend ?? []), ...(flags.canSend ?? [])])];
      if (!current) await bus.putClient(client, { canSend: types, ifAbsent: true });
      else if (flags.canSend) await bus.patchClient(client, ifStill(current, { canSend: types }));
      return types;
    },
  );

  const created = await bus.createKey(client, { label: flags.label });
  print(flags, created, created.key);
  if (!flags.json) {
    note(`Key ${created.id} is not shown again. ${client} may send: ${canSend.join(', ') || 'nothing'}`);
  }
}

export async function listKeys(client: string, flags: CommonFlags): Promise<void> {
  const bus = connect(flags);
  const keys = await allPages<'keys', KeyView>('keys', (page) => bus.listKeys(client, page));
  const rows = keys.map(({ id, createdAt, prefix, label }) => [id, createdAt, prefix ?? '-', label ?? '']);
  print(flags, { keys }, table([['ID', 'CREATED', 'STARTS WITH', 'LABEL'], ...rows]));
}

export async function revokeKey(client: string, id: string, flags: CommonFlags): Promise<void> {
  await connect(flags).deleteKey(client, id);
  print(flags, { revoked: id }, `Revoked ${id}`);
}
