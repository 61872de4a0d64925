// The gateway's public API. Addresses are relative, so the page also works below a proxy's path.

const PATIENCE_MS = 15_000;
const LONGEST_PAGE = 10_000;

/** The gateway refused, or did not answer. */
class ApiError extends Error {}

export function sitePath(site, ...levels) {
  return ["api", "sites", site, ...levels].map(encodeURIComponent).join("/");
}

/** In full, and without any password of the page's own address, which `fetch` would refuse. */
export function absolute(path) {
  return new URL(path, location.origin + location.pathname).href;
}

export function get(path, query = {}) {
  const search = new URLSearchParams(query).toString();
  return request(search ? `${path}?${search}` : path);
}

/** Every item of a list, however many pages that takes. */
export async function getAll(path, sort) {
  let all = [];
  for (;;) {
    const { items, total } = await get(path, { sort, limit: LONGEST_PAGE, offset: all.length });
    all = all.concat(items);
    if (!items.length || all.length >= total) return all;
  }
}

export function post(path, body) {
  const headers = { "Content-Type": "application/json" };
  return request(path, { method: "POST", headers, body: JSON.stringify(body) });
}

/** For `catch`: the notices tell of a lost gateway, and the next round asks again. */
export function tolerate(error) {
  if (!(error instanceof ApiError)) throw error;
}

/** Server-sent events, with a handler for the JSON of each name. */
export function listen(site, kinds, handlers) {
  const source = new EventSource(`${sitePath(site, "events")}?kinds=${kinds}`);
  for (const [name, handle] of Object.entries(handlers)) {
    source.addEventListener(name, ({ data }) => {
      const message = parse(data);
      if (message && typeof message === "object") handle(message);
    });
  }
  return source;
}

/** Anyone may publish to the broker, so a payload need not be JSON. */
function parse(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

async function request(path, options = {}) {
  let response, body;
  try {
    response = await fetch(absolute(path), { ...options, signal: AbortSignal.timeout(PATIENCE_MS) });
    body = await response.json();
  } catch (cause) {
    throw new ApiError("the gateway does not answer", { cause });
  }
  if (response.ok) return body;
  throw new ApiError(typeof body.detail === "string" ? body.detail : response.statusText);
}
