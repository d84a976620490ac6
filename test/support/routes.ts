import { subscribe, unsubscribe } from 'node:diagnostics_channel';

/** Call before `useBuses`. The array is filled with each route that the server registers, as "METHOD /path". */
export function useRegisteredRoutes() {
  const routes = [];
  const record = ({ method, url }) =>
    routes.push(
      ...[method]
        .flat()
        .filter((name) => name !== 'HEAD')
        .map((name) => `${name} ${url}`),
    );
  const watch = ({ fastify }) => fastify.addHook('onRoute', record);
  beforeAll(() => subscribe('fastify.initialization', watch));
  afterAll(() => unsubscribe('fastify.initialization', watch));
  return routes;
}
