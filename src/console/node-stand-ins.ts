/** What the bundle has in place of `node:timers/promises`. */
export function setTimeout(ms: number): Promise<void> {
  return new Promise((resolve) => window.setTimeout(resolve, ms));
}

/** And of `node:events`: a browser puts no limit on listeners. */
export function setMaxListeners(): void {}

/** And of `node:util`, for quoting a bad option. */
export const inspect = String;
