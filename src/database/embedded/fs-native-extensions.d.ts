// Pinned to 1.5.1, which ships no types: 1.6.0 crashes Node 20 when it is loaded.
declare module 'fs-native-extensions' {
  /** Takes an exclusive lock on the whole file; false if someone else holds it. */
  export function tryLock(descriptor: number): boolean;
}
