// Addresses: `#/{site}/{view}/{ids…}?{options}`, with each level percent-encoded.

/** The options that apply to every view, and so are carried along every link. */
const CARRIED = ["span", "group"];
let parsed = {};

/** The levels may be followed by an object of options. */
export function address(...levels) {
  const own = typeof levels.at(-1) === "object" ? levels.pop() : {};
  const carried = Object.fromEntries(CARRIED.map((name) => [name, option(name)]));
  return joined(`#/${levels.map(encodeURIComponent).join("/")}`, { ...carried, ...own });
}

export function currentRoute() {
  const [site = "", view = "", ...ids] = path().split("/").slice(1).map(decode);
  return { site, view, ids };
}

export function option(name) {
  return options().get(name);
}

/** Keep choices in the address, without adding to the history. The page then redraws. */
export function setOptions(changes) {
  history.replaceState(null, "", joined(path(), { ...Object.fromEntries(options()), ...changes }));
  dispatchEvent(new Event("optionchange"));
}

function joined(path, options) {
  const query = new URLSearchParams(Object.entries(options).filter(([, value]) => value));
  return query.size ? `${path}?${query}` : path;
}

function path() {
  return location.hash.split("?")[0] || "#/";
}

/** Parsed once for each address, since a large site's filters ask for every link. */
function options() {
  const { hash } = location;
  if (parsed.hash !== hash) parsed = { hash, all: new URLSearchParams(hash.slice(path().length)) };
  return parsed.all;
}

function decode(level) {
  try {
    return decodeURIComponent(level);
  } catch {
    return level;
  }
}
