import { useState } from 'preact/hooks';
import { explain } from '../api.js';

/** Runs a form's action once at a time, and keeps its error for showing. */
export function useSubmit(action: (form: HTMLFormElement) => Promise<void>, firstError?: string) {
  const [busy, setBusy] = useState(false);
  const [error, setError] = useState(firstError);
  const submit = (event: Event): void => {
    event.preventDefault();
    if (busy) return;
    setBusy(true);
    setError(undefined);
    action(event.currentTarget as HTMLFormElement)
      .catch((cause: unknown) => setError(explain(cause)))
      .finally(() => setBusy(false));
  };
  return { submit, busy, error };
}
