// Between a site's metres and degrees, as near a known point as the dashboard needs them.

import { distance } from "../base/statistics.js";

const EARTH_RADIUS = 6_371_008.8;
const RADIANS = Math.PI / 180;
const METRES_PER_DEGREE = EARTH_RADIUS * RADIANS;

/** Takes the Earth as flat around the position nearest to `centre`. Null if none has degrees. */
export function geographyNear(positions, centre) {
  let origin = null;
  for (const position of positions.values()) {
    const nearer = !origin || distance(position, centre) < distance(origin, centre);
    if (position.latitude != null && position.x != null && nearer) origin = position;
  }
  if (!origin) return null;
  const eastward = METRES_PER_DEGREE * Math.cos(origin.latitude * RADIANS);
  return {
    /** Metres in a degree of longitude. */
    eastward,
    toDegrees: ({ x, y }) => ({
      latitude: origin.latitude + (y - origin.y) / METRES_PER_DEGREE,
      longitude: origin.longitude + (x - origin.x) / eastward,
    }),
    toMetres: ({ latitude, longitude }) => ({
      x: origin.x + (longitude - origin.longitude) * eastward,
      y: origin.y + (latitude - origin.latitude) * METRES_PER_DEGREE,
    }),
  };
}
