// Finding a node by any part of its name or id. It is also the keyboard's way to select one.

import { h, patch } from "../../base/dom.js";
import { count } from "../../base/format.js";

const MOST_SUGGESTIONS = 30;
const LABEL = "Find a node";

/** The nodes whose name or id holds every typed word, in any case. Exact matches stand alone. */
export function nodesMatching(site, typed) {
  const [ids, wanted] = [[...site.known.keys()], typed.trim().toLowerCase()];
  if (site.known.has(typed)) return [typed];
  const texts = (id) => [id.toLowerCase(), site.nameOf(id).toLowerCase()];
  const exact = ids.filter((id) => texts(id).includes(wanted));
  const holdsAll = (id) => wanted.split(/\s+/).every((word) => texts(id).join(" ").includes(word));
  return exact.length ? exact : ids.filter(holdsAll);
}

/** Offer names in an input's drop-down list while the user types. */
export function suggestNodes(site, input, listId) {
  const list = h("datalist", { id: listId });
  const suggest = () => {
    const found = nodesMatching(site, input.value).slice(0, MOST_SUGGESTIONS);
    const names = new Set(found.map((id) => site.nameOf(id)));
    patch(
      list,
      [...names].map((value) => h("option", { value })),
    );
  };
  input.setAttribute("list", listId);
  for (const event of ["focus", "input"]) input.addEventListener(event, suggest);
  return list;
}

export function finder(site, map) {
  const input = h("input", { type: "search", placeholder: LABEL, "aria-label": LABEL });
  const outcome = h("output.detail");

  /** Typing selects a sole match, and Enter steps through several. */
  function find(step) {
    const found = input.value.trim() ? nodesMatching(site, input.value) : null;
    if (found?.length === 1 || (step && found?.length)) {
      map.reveal(found[(found.indexOf(map.selected) + 1) % found.length]);
    }
    const several = found?.length > 1 && `${count(found.length)} match: press Enter`;
    patch(outcome, found?.length === 0 ? "No such node" : several);
  }

  input.oninput = () => find(false);
  input.onkeydown = ({ key }) => {
    if (key === "Enter") find(true);
  };
  return h("div.finder", input, suggestNodes(site, input, "found-nodes"), outcome);
}
