import type { ServerResponse } from 'node:http';
import type { ExecutionContext } from '@nestjs/common';

interface Request {
  ip?: string;
  res?: Response;
}

/** Express's response, or Fastify's reply. */
export interface Response {
  header(name: string, value: string): unknown;
  raw?: ServerResponse;
  request?: Request;
}

/** Apollo and Mercurius put these in a resolver's context. */
interface GraphqlContext {
  req?: Request;
  reply?: Response;
}

/** The HTTP request behind a call, if there is one. */
export function requestOf(context: ExecutionContext): Request | undefined {
  const type = context.getType<string>();
  if (type === 'http') return context.getArgByIndex<Request>(0);
  const graphql = type === 'graphql' ? context.getArgByIndex<GraphqlContext | undefined>(2) : undefined;
  const request = graphql?.req ?? graphql?.reply?.request;
  return request?.ip === undefined ? undefined : request;
}

/** Only for routes: one GraphQL response serves many resolvers, and its headers could speak for none. */
export function responseOf(context: ExecutionContext): Response | undefined {
  return context.getType() === 'http' ? context.getArgByIndex<Response>(1) : undefined;
}

/** A timeout elsewhere may have answered while the call waited. */
export function isAnswered(response: Response): boolean {
  return (response.raw ?? (response as unknown as ServerResponse)).headersSent;
}

/** Calls back if the caller has gone or goes. Returns a function that stops watching. */
export function onDisconnect(context: ExecutionContext, callback: () => void): () => void {
  const graphql =
    context.getType<string>() === 'graphql' && context.getArgByIndex<GraphqlContext | undefined>(2);
  const response = graphql ? (graphql.reply ?? graphql.req?.res) : responseOf(context);
  // The request's own `close` also fires when its body has been read.
  const raw = response?.raw ?? (response as ServerResponse | undefined);
  const onClose = () => raw?.writableEnded || callback();
  if (raw?.destroyed) onClose();
  raw?.once('close', onClose);
  return () => raw?.off('close', onClose);
}
