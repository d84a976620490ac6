import { type CommonFlags, connect } from './connection.js';
import { InputError } from './failure.js';
import { counted, print } from './output.js';

export async function redrive(
  client: string,
  messageType: string,
  ids: string[],
  flags: CommonFlags & { all?: boolean },
): Promise<void> {
  if (ids.length > 0 === Boolean(flags.all))
    throw new InputError('Give either the ids of dead letters, or --all');
  // It takes as long as there are dead letters.
  const bus = connect(flags, { deadlineMs: Infinity, attemptTimeoutMs: Infinity });
  const result = await bus.redrive({ client, messageType }, flags.all ? { all: true } : { ids });
  print(flags, result, `Redrove ${counted(result.moved, 'dead letter')}`);
}
