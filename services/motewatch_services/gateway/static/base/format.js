// Figures as text. What is unknown is a dash, never zero.

export const UNKNOWN = "–";
export const DAY = 86_400;

const UNITS = { d: DAY, h: 3600, min: 60 };
const [USUAL_DIGITS, MOST_DIGITS] = [4, 10];

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
/** By the number of significant digits. No digit before the point is ever rounded away. */
const significant = Array.from({ length: MOST_DIGITS + 1 }, (_, digits) => {
  const precision = { maximumSignificantDigits: digits || 1, maximumFractionDigits: 0 };
  return new Intl.NumberFormat("en", { ...precision, roundingPriority: "morePrecision" });
});
const dated = (parts) => new Intl.DateTimeFormat(undefined, { ...parts, hourCycle: "h23" });
const DAY_AND_MINUTE = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" };
const today = dated({ timeStyle: "medium" });
const thisYear = dated(DAY_AND_MINUTE);
const anyYear = dated({ ...DAY_AND_MINUTE, year: "numeric" });

const known =
  (write) =>
  (value, ...rest) =>
    Number.isFinite(value) ? write(value, ...rest).replace(/^-/, "−") : UNKNOWN;

export const count = known((value) => whole.format(value));
export const percent = known((share) => `${Math.round(share * 100)}%`);
export const fixed = known((value, digits, unit = "") => `${value.toFixed(digits)} ${unit}`.trim());
export const metres = known((value) =>
  value < 100 ? fixed(value, value < 1 ? 2 : 1, "m") : `${count(value)} m`,
);

/** Rounded down to a tenth, so that 94.96 % never seems to meet a target of 95 %. */
export const delivered = known((share) => `${Math.floor(share * 1000 + 1e-6) / 10}%`);

/** A whole number with its sign, such as `+3 dB`. */
export const change = known((value, unit) => {
  const rounded = Math.round(value) || 0;
  return `${rounded > 0 ? "+" : ""}${rounded}${unit}`;
});

/** A measured value, with as many digits as it takes to tell it from the one `beside` it. */
export const reading = known((value, beside) => {
  const apart = (format) => format.format(value) !== format.format(beside);
  const formats = significant.slice(USUAL_DIGITS);
  return (formats.find(apart) ?? formats[0]).format(value);
});

export const duration = known((seconds) => {
  const [unit, size] = Object.entries(UNITS).find(([, size]) => seconds >= 2 * size) ?? ["s", 1];
  return `${seconds < 2 ? Number(seconds.toFixed(2)) : Math.round(seconds / size)} ${unit}`;
});

export const ago = known((seconds) => (seconds < 5 ? "just now" : `${duration(seconds)} ago`));

/** Unix seconds in the browser's time zone, with as much of the date as differs from today's. */
export const moment = known((seconds) => {
  const [date, now] = [new Date(seconds * 1000), new Date()];
  if (date.toDateString() === now.toDateString()) return today.format(date);
  return (date.getFullYear() === now.getFullYear() ? thisYear : anyYear).format(date);
});

/** Unix seconds as `2026-03-01 14:05:00` in the browser's time zone, which spreadsheets read. */
export function timestamp(seconds) {
  const offset = new Date(seconds * 1000).getTimezoneOffset() * 60;
  return new Date((seconds - offset) * 1000).toISOString().slice(0, 19).replace("T", " ");
}

export function plural(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** `weak_signal` as `weak signal`. */
export function words(name) {
  return name?.replaceAll("_", " ") ?? "";
}

/** `weak_signal` as `Weak signal`. */
export function phrase(name) {
  return words(name).replace(/^./, (letter) => letter.toUpperCase());
}

/** The parts that are present, as `one · two`. */
export function dotted(...parts) {
  return parts.filter(Boolean).join(" · ");
}
