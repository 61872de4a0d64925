// From the site's metres to the map's pixels. North is up.

const MARGIN = 34;
const [LEAST_SCALE, MOST_SCALE] = [1e-5, 2000];
/** Estimates jitter, so the view follows their bounds only when these change by this share. */
const SLACK = 0.06;

export class Camera {
  centre = { x: 0, y: 0 };
  /** Pixels per metre. */
  scale = 1;
  width = 0;
  height = 0;
  #framed = null;
  #steered = false;

  resize(width, height) {
    [this.width, this.height, this.#framed] = [width, height, null];
  }

  /** Keep `[left, bottom, right, top]` in view, unless the user has panned or zoomed. */
  follow(box) {
    const [left, bottom, right, top] = box;
    const slack = SLACK * Math.max(right - left, top - bottom);
    const near = this.#framed?.every((edge, at) => Math.abs(edge - box[at]) <= slack);
    if (this.#steered || near || !this.width) return;
    this.#framed = box;
    this.centre = { x: (left + right) / 2, y: (bottom + top) / 2 };
    const margin = 2 * Math.min(MARGIN, this.width / 16);
    const fits = [(this.width - margin) / (right - left), (this.height - margin) / (top - bottom)];
    this.scale = clamp(Math.min(...fits));
  }

  /** Bring a place into view, unless it is there already. */
  reveal(place) {
    const { x, y } = this.toPixel(place);
    const [across, down] = [Math.min(x, this.width - x), Math.min(y, this.height - y)];
    if (!this.width || Math.min(across, down) >= MARGIN / 2) return;
    this.hold();
    this.centre = { x: place.x, y: place.y };
  }

  hold() {
    this.#steered = true;
  }

  reset() {
    [this.#steered, this.#framed] = [false, null];
  }

  pan(right, down) {
    this.hold();
    this.centre = { x: this.centre.x - right / this.scale, y: this.centre.y + down / this.scale };
  }

  /** What is under the pixel `about` stays there. */
  zoom(factor, about = this.toPixel(this.centre)) {
    const place = this.toPlace(about);
    this.scale = clamp(this.scale * factor);
    const moved = this.toPixel(place);
    this.pan(about.x - moved.x, about.y - moved.y);
  }

  toPixel({ x, y }) {
    const { centre, scale, width, height } = this;
    return { x: width / 2 + (x - centre.x) * scale, y: height / 2 - (y - centre.y) * scale };
  }

  toPlace({ x, y }) {
    const { centre, scale, width, height } = this;
    return { x: centre.x + (x - width / 2) / scale, y: centre.y - (y - height / 2) / scale };
  }

  sees({ x, y }) {
    return x > -MARGIN && y > -MARGIN && x < this.width + MARGIN && y < this.height + MARGIN;
  }
}

/** The box around some places, at least `least` wide and high. */
export function boxAround(places, least) {
  const range = (axis) => {
    const values = places.length ? places.map((place) => place[axis]) : [least / 2];
    const [low, high] = [Math.min(...values), Math.max(...values)];
    const pad = Math.max(0, least - (high - low)) / 2;
    return [low - pad, high + pad];
  };
  const [[left, right], [bottom, top]] = [range("x"), range("y")];
  return [left, bottom, right, top];
}

function clamp(scale) {
  return Math.min(MOST_SCALE, Math.max(LEAST_SCALE, scale));
}
