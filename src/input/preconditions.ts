import { isDeepStrictEqual } from 'node:util';
import { WeirException } from '../common/weir.exception.js';
import { checkObject } from './fields.js';
import { flag, type Kind, noted, optional, refined, shown } from './kinds.js';

/** The field `ifAbsent` of a write that would make something or replace it. */
export const ifAbsent = noted(
  optional(flag),
  'If it exists already, the answer is 412 and nothing is written.',
);

/** The field `ifUnchanged` of a write. It holds some of the fields `names`, as a read gave them. */
export function asRead<Fields extends object>(names: string[]): Kind<Fields | undefined> {
  const schema = {
    type: 'object',
    description: `Any of ${names.map((name) => `\`${name}\``).join(', ')}, as a read gave them. If one has another value now, the answer is 412 and nothing is written.`,
    additionalProperties: true,
  };
  return optional(refined(shown(schema), (path, given) => checkObject(path, given, names) as Fields));
}

/** The caller reads `current` under the lock that it then writes under. */
export function refuseIfChanged<Fields extends object>(ifUnchanged: Partial<Fields>, current: Fields): void {
  for (const name of Object.keys(ifUnchanged) as (keyof Fields & string)[]) {
    if (ifUnchanged[name] !== undefined && !isDeepStrictEqual(ifUnchanged[name], current[name]))
      throw new WeirException('precondition_failed', `Somebody has changed ${name} since it was read`);
  }
}
