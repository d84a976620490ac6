import type { ComponentChild } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { type Api, explain } from './api.js';
import { ClientsPage } from './pages/clients.js';
import { OverviewPage } from './pages/overview.js';
import { QueuePage } from './pages/queue.js';
import { SendersPage } from './pages/senders.js';
import { linkTo, type Route, useRoute } from './route.js';
import { type Session, SessionContext } from './session.js';
import { switchTheme } from './theme.js';
import { DialogClosed } from './ui/dialog.js';

const SECTIONS = { subscriptions: 'Subscriptions', senders: 'Senders', clients: 'Clients' };
const NEWS_MS = 6000;
let dialogsOpened = 0;

function Page({ route }: { route: Route }) {
  if (route.section !== 'subscriptions')
    return route.section === 'senders' ? <SendersPage /> : <ClientsPage />;
  return route.ref ? <QueuePage key={linkTo(route.ref)} queueRef={route.ref} /> : <OverviewPage />;
}

export function Shell({ api, signOut }: Pick<Session, 'signOut'> & { api: Api }) {
  const route = useRoute();
  const main = useRef<HTMLElement>(null);
  const [revision, setRevision] = useState(0);
  const [news, setNews] = useState<{ text: string; bad?: boolean }>();
  const [dialogs, setDialogs] = useState<{ id: number; dialog: ComponentChild }[]>([]);

  useEffect(() => {
    const timer = setTimeout(() => setNews(undefined), NEWS_MS);
    return () => clearTimeout(timer);
  }, [news]);
  useEffect(() => {
    setDialogs([]);
    scrollTo(0, 0);
    main.current?.focus({ preventScroll: true });
  }, [route]);

  const session: Session = {
    api,
    revision,
    signOut,
    changed(text) {
      setNews({ text });
      setRevision((last) => last + 1);
    },
    failed: (error) => setNews({ text: explain(error), bad: true }),
    open: (dialog) => setDialogs((below) => [...below, { id: ++dialogsOpened, dialog }]),
  };

  return (
    <SessionContext.Provider value={session}>
      <header class="bar">
        <a class="brand" href="#/subscriptions">
          <img src="console/icon.svg" alt="" width="24" height="24" />
          Weir
        </a>
        <nav aria-label="Sections">
          {Object.entries(SECTIONS).map(([section, name]) => (
            <a
              key={section}
              href={`#/${section}`}
              aria-current={section === route.section ? 'page' : undefined}
            >
              {name}
            </a>
          ))}
        </nav>
        <span class="live">Live</span>
        <button
          class="quiet"
          onClick={switchTheme}
          aria-label="Switch between light and dark"
          title="Light or dark"
        >
          <span class="theme-icon" />
        </button>
        <button class="quiet" onClick={() => signOut()}>
          Sign out
        </button>
      </header>
      <main ref={main} tabIndex={-1}>
        <Page route={route} />
      </main>
      {dialogs.map(({ id, dialog }) => (
        <DialogClosed.Provider
          key={id}
          value={() => setDialogs((all) => all.filter((other) => other.id !== id))}
        >
          {dialog}
        </DialogClosed.Provider>
      ))}
      <div role="status">{news && <p class={news.bad ? 'news bad' : 'news'}>{news.text}</p>}</div>
    </SessionContext.Provider>
  );
}
