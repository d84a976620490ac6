import { render } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { Api } from './api.js';
import { SignIn } from './pages/sign-in.js';
import { Shell } from './shell.js';
import { applyTheme } from './theme.js';

/** In session storage: it survives a reload, and goes with the tab. */
const KEY_ITEM = 'weir-key';

function Console() {
  const [key, setKey] = useState(() => sessionStorage.getItem(KEY_ITEM));
  const [reason, setReason] = useState<string>();
  const api = useMemo(() => key && new Api(key), [key]);

  const signIn = (accepted: string): void => {
    sessionStorage.setItem(KEY_ITEM, accepted);
    setKey(accepted);
  };
  const signOut = (why?: string): void => {
    sessionStorage.removeItem(KEY_ITEM);
    setReason(why);
    setKey(null);
  };
  return api ? <Shell api={api} signOut={signOut} /> : <SignIn reason={reason} onSignIn={signIn} />;
}

applyTheme();
render(<Console />, document.getElementById('console') as HTMLElement);
