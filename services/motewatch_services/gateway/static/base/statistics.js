// Summaries of the figures that are known.

export function quantile(values, share) {
  const sorted = Float64Array.from(values.filter(Number.isFinite)).sort();
  return sorted.length ? sorted[Math.ceil((sorted.length - 1) * share)] : null;
}

export const median = (values) => quantile(values, 0.5);

export function sum(values) {
  return values.filter(Number.isFinite).reduce((total, value) => total + value, 0);
}

export function mean(values) {
  const known = values.filter(Number.isFinite);
  return known.length ? sum(known) / known.length : null;
}

export const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
