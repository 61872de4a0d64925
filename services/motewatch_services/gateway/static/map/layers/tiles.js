// The street map, in Web Mercator tiles. Their server learns where the site is, so none is fetched
// until the user has asked for them.

import { h, svg } from "../../base/dom.js";
import { button } from "../../parts/basics.js";

const TILE_PIXELS = 256;
/** The closest that OpenStreetMap serves. Beyond it, tiles are enlarged. */
const MOST_ZOOM = 19;
/** Further out, the Earth's curve would show between the tiles and the marks. */
const LEAST_ZOOM = 6;
const RADIANS = Math.PI / 180;

/** Consent is for one site and one tile server, and this browser remembers it. */
const consentKey = (site) => JSON.stringify(["streets", site.name, site.details.tile_url]);

export const wantsStreets = (site) => localStorage.getItem(consentKey(site)) === "yes";

/** The switch, which says what it reveals, and the credit that the provider asks for. */
export function streetControls(site, changed) {
  const { tile_url: url, tile_credit: credit } = site.details;
  if (!url) return null;
  const choose = (answer) => () => {
    localStorage.setItem(consentKey(site), answer);
    changed();
  };
  if (wantsStreets(site)) return [h("span.credit", credit), button("Hide streets", choose("no"))];
  const warning = h("small", `tells ${new URL(url).host} where this site is`);
  return button(["Show streets ", warning], choose("yes"));
}

export function tiles({ site, camera, geography }) {
  const worldPixels = 360 * geography.eastward * camera.scale;
  const zoom = Math.min(MOST_ZOOM, Math.round(Math.log2(worldPixels / TILE_PIXELS)));
  if (zoom < LEAST_ZOOM) return null;
  const across = 2 ** zoom;
  const tileAt = (pixel) => tileOf(geography.toDegrees(camera.toPlace(pixel)), across);
  const pixelOf = (x, y) => camera.toPixel(geography.toMetres(cornerOf(x, y, across)));
  const [first, last] = [tileAt({ x: 0, y: 0 }), tileAt({ x: camera.width, y: camera.height })];
  const images = [];
  for (let y = Math.max(0, first.y); y <= Math.min(across - 1, last.y); y++) {
    for (let x = first.x; x <= last.x; x++) {
      const numbers = { z: zoom, x: ((x % across) + across) % across, y };
      const href = site.details.tile_url.replace(/{([zxy])}/g, (_, name) => numbers[name]);
      images.push(image(href, pixelOf(x, y), pixelOf(x + 1, y + 1)));
    }
  }
  return images;
}

/** Its edges are on whole pixels, or seams would show. */
function image(href, from, to) {
  const [x, y, right, bottom] = [from.x, from.y, to.x, to.y].map(Math.round);
  const box = { x, y, width: right - x, height: bottom - y, preserveAspectRatio: "none" };
  return svg("image", { "data-key": href, href, ...box });
}

function tileOf({ latitude, longitude }, across) {
  const down = (1 - Math.asinh(Math.tan(latitude * RADIANS)) / Math.PI) / 2;
  return { x: Math.floor(((longitude + 180) / 360) * across), y: Math.floor(down * across) };
}

/** A tile's north-west corner. */
function cornerOf(x, y, across) {
  const latitude = Math.atan(Math.sinh(Math.PI * (1 - (2 * y) / across))) / RADIANS;
  return { latitude, longitude: (360 * x) / across - 180 };
}
