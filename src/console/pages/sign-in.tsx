import { useLayoutEffect, useRef } from 'preact/hooks';
import { Api, hasCode } from '../api.js';
import { Field, textIn } from '../ui/fields.js';
import { useSubmit } from '../ui/use-submit.js';

const WRONG_KEY = 'The bus does not know this key.';

async function checkKey(key: string): Promise<void> {
  try {
    await new Api(key).listClients({ limit: 1 }, AbortSignal.timeout(10_000));
  } catch (cause) {
    if (hasCode(cause, 'forbidden'))
      throw new Error('This key works, but it is not the admin key.', { cause });
    // A TypeError: it has characters that no key has.
    throw hasCode(cause, 'unauthorized') || cause instanceof TypeError
      ? new Error(WRONG_KEY, { cause })
      : cause;
  }
}

export function SignIn({
  reason,
  onSignIn,
}: {
  reason: string | undefined;
  onSignIn: (key: string) => void;
}) {
  const field = useRef<HTMLInputElement>(null);
  const { submit, busy, error } = useSubmit(async (form) => {
    const key = textIn(new FormData(form), 'key');
    await checkKey(key);
    onSignIn(key);
  }, reason);
  useLayoutEffect(() => {
    field.current?.focus();
    if (error) field.current?.select();
  }, [error]);

  return (
    <main class="sign-in">
      <form onSubmit={submit}>
        <img src="console/icon.svg" alt="" width="40" height="40" />
        <h1>Sign in to Weir</h1>
        {/* For password managers, which file a password under a name. */}
        <input autocomplete="username" value="admin" readOnly hidden />
        <Field label="Admin key">
          {(control) => (
            <input
              {...control}
              ref={field}
              name="key"
              type="password"
              autocomplete="current-password"
              required
            />
          )}
        </Field>
        {error && (
          <p class="error" role="alert">
            {error}
          </p>
        )}
        <button class="primary" aria-disabled={busy}>
          Sign in
        </button>
        <p class="muted">
          It is <code>WEIR_ADMIN_KEY</code> or, if that is not set, the file <code>admin-key</code> in the
          data folder. It stays in this tab until you close it.
        </p>
      </form>
    </main>
  );
}
