// The gateway's public API. Addresses are relative, so the page also works below a proxy's path.

const PATIENCE_MS = 15_000;
const LONGEST_PAGE = 10_000;

/** The gateway refused, or did not answer. */
class ApiError extends Error {}

export function sitePath(site, ...levels) {
  return ["api", "sites", site, ...levels].map(encodeURIComponent).join("/");
}

/** A full URL. It leaves out any password in the page's own address, which `fetch` refuses. */
export function absolute(path) {
  return new URL(path, location.origin + location.pathname).href;
}

/** Parameters without a value are left out. */
export function withQuery(path, query) {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null));
  return search.size ? `${path}?${search}` : path;
}

export function get(path, query = {}) {
  return request(withQuery(path, query));
}

export function getText(path, query) {
  return request(withQuery(path, query), {}, "text");
}

/** Every item of a list, however many pages that takes. */
export async function getAll(path, query) {
  let all = [];
  for (;;) {
    const { items, total } = await get(path, { ...query, limit: LONGEST_PAGE, offset: all.length });
    all = all.concat(items);
    if (!items.length || all.length >= total) return all;
  }
}

export function post(path, body) {
  const headers = { "Content-Type": "application/json" };
  return request(path, { method: "POST", headers, body: JSON.stringify(body) });
}

/** For `catch`: a notice already tells of a lost connection, and the next round asks again. */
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

async function request(path, options = {}, form = "json") {
  let response, body;
  try {
    const signal = AbortSignal.timeout(PATIENCE_MS);
    response = await fetch(absolute(path), { ...options, signal });
    body = await response[response.ok ? form : "json"]();
  } catch (cause) {
    throw new ApiError(response ? "motewatch failed; see its log" : "motewatch does not answer", {
      cause,
    });
  }
  if (response.ok) return body;
  // The session has ended. In the page's place the gateway now serves its sign-in form.
  if (response.status === 401) location.reload();
  throw new ApiError(typeof body.detail === "string" ? body.detail : response.statusText);
}
