// Sending an input, and saying what came of it.

import { post, tolerate } from "../base/api.js";
import { h } from "../base/dom.js";

const SHOWN_MS = 5000;
const region = document.getElementById("toast");
let timer;

export function toast(text, failed = false) {
  region.replaceChildren(h(failed ? "p.failed" : "p", text));
  clearTimeout(timer);
  timer = setTimeout(() => region.replaceChildren(), SHOWN_MS);
}

/** True once the broker has it. */
export async function send(site, input, body, confirmation) {
  try {
    await post(site.path(input), body);
  } catch (error) {
    tolerate(error);
    toast(`That failed: ${error.message}`, true);
    return false;
  }
  toast(confirmation);
  return true;
}
