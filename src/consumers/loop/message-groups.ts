import type { HeldMessage } from './held-message.js';

/** Keeps the messages of each group in line. Only the first of a line may run. */
export class MessageGroups {
  private readonly lines = new Map<string | undefined, HeldMessage[]>();

  /** Returns whether the message is first in its line, or belongs to none. */
  join(held: HeldMessage): boolean {
    const { groupId } = held.message;
    if (groupId === undefined) return true;
    const line = this.lines.get(groupId);
    if (line) line.push(held);
    else this.lines.set(groupId, [held]);
    return !line;
  }

  /** Removes and returns the messages behind this one: without it, they would run out of order. */
  cutAfter(held: HeldMessage): HeldMessage[] {
    const line = this.lines.get(held.message.groupId);
    return line?.includes(held) ? line.splice(line.indexOf(held) + 1) : [];
  }

  /** Returns the message that has become first in the line, if any has. */
  leave(held: HeldMessage): HeldMessage | undefined {
    const { groupId } = held.message;
    const line = groupId === undefined ? undefined : this.lines.get(groupId);
    if (!line?.includes(held)) return undefined;
    const place = line.indexOf(held);
    line.splice(place, 1);
    if (line.length === 0) this.lines.delete(groupId);
    return place === 0 ? line[0] : undefined;
  }
}
