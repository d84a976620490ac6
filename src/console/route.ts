import { useEffect, useState } from 'preact/hooks';
import type { SubscriptionRef } from '../protocol/settings.js';

export type Route = { section: 'subscriptions'; ref?: SubscriptionRef } | { section: 'senders' | 'clients' };

export function linkTo({ client, messageType }: SubscriptionRef): string {
  return `#/subscriptions?${new URLSearchParams({ client, type: messageType }).toString()}`;
}

function currentRoute(): Route {
  const [section, query] = location.hash.slice(2).split('?');
  if (section === 'senders' || section === 'clients') return { section };
  const { client, type } = Object.fromEntries(new URLSearchParams(query));
  return { section: 'subscriptions', ref: client && type ? { client, messageType: type } : undefined };
}

export function useRoute(): Route {
  const [route, setRoute] = useState(currentRoute);
  useEffect(() => {
    const follow = (): void => setRoute(currentRoute());
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);
  return route;
}
