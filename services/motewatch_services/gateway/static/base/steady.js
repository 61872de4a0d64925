// Keeping a list's rows in their places while the user is aiming at one of them.

/** Long enough to finish a click, and short enough that a resting pointer hides no news. */
const HOLD_MS = 3000;

/**
 * Returns a function from the rows as they are now to the rows to show in `element`. Just after
 * the pointer has moved there, those are the rows shown before, with their latest contents.
 * `asked` says that the user has asked for other rows.
 */
export function steadily(element, keyOf) {
  let [shown, heldUntil] = [[], 0];
  element.onpointermove = element.onpointerdown = () => (heldUntil = performance.now() + HOLD_MS);
  return (rows, asked = false) => {
    if (asked || !shown.length || performance.now() > heldUntil) return (shown = rows);
    const latest = new Map(rows.map((row) => [keyOf(row), row]));
    return (shown = shown.map((row) => latest.get(keyOf(row)) ?? row));
  };
}
