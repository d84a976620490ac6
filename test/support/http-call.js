import { Agent } from 'undici';

const connections = new Agent();

/** A POST that is light enough to make load with. It never throws: status 0 means that no answer came. */
export async function post(origin, path, { key, json, body, headers, timeoutMs = 30_000 }) {
  const cancel = new AbortController();
  const timer = setTimeout(() => cancel.abort(), timeoutMs);
  try {
    const response = await connections.request({
      origin,
      path,
      method: 'POST',
      headers: { authorization: `Bearer ${key}`, 'content-type': 'application/json', ...headers },
      body: body ?? JSON.stringify(json),
      signal: cancel.signal,
    });
    return { status: response.statusCode, headers: response.headers, body: await response.body.json() };
  } catch (error) {
    return { status: 0, headers: {}, body: { code: error.code } };
  } finally {
    clearTimeout(timer);
  }
}
