import { useEffect, useState } from 'preact/hooks';
import { type Api, hasCode } from './api.js';
import { useSession } from './session.js';

const POLL_MS = 2000;
const ANSWER_MS = 10_000;
/** A bus that is slow to answer is large or busy, and is asked less often. */
const PAUSE_PER_MS_OF_ANSWER = 40;
const LONGEST_PAUSE_MS = 5000;

export interface Reading<Data> {
  /** The last answer. It stays while later tries fail. */
  data?: Data;
  readAt?: Date;
  error?: unknown;
}

/** Reads now, and again when `inputs` change or the operator changes something. A live reading also polls while the tab shows. */
export function useReading<Data>(
  read: (api: Api, signal: AbortSignal) => Promise<Data>,
  inputs: unknown[],
  { live = true } = {},
): Reading<Data> {
  const { api, revision, signOut } = useSession();
  const [reading, setReading] = useState<Reading<Data>>({});

  useEffect(() => {
    const left = new AbortController();
    let timer: number | undefined;
    const whenVisible = (): void => {
      if (!document.hidden) void poll();
      else document.addEventListener('visibilitychange', whenVisible, { once: true, signal: left.signal });
    };
    const poll = async (): Promise<void> => {
      const startedAt = performance.now();
      const outcome: Reading<Data> = await read(
        api,
        AbortSignal.any([left.signal, AbortSignal.timeout(ANSWER_MS)]),
      ).then(
        (data) => ({ data, readAt: new Date(), error: undefined }),
        (error: unknown) => ({ error }),
      );
      if (left.signal.aborted) return;
      if (hasCode(outcome.error, 'unauthorized')) return signOut('The bus no longer accepts this key.');
      setReading((last) => ({ ...last, ...outcome }));
      const pauseMs = Math.min(LONGEST_PAUSE_MS, PAUSE_PER_MS_OF_ANSWER * (performance.now() - startedAt));
      if (live || outcome.error) timer = window.setTimeout(whenVisible, Math.max(POLL_MS, pauseMs));
    };
    whenVisible();
    return () => {
      left.abort();
      clearTimeout(timer);
    };
  }, [api, revision, ...inputs]);

  return reading;
}
