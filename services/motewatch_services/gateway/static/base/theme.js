// Light or dark: as the system has it, until the user chooses.

const root = document.documentElement;
const system = matchMedia("(prefers-color-scheme: dark)");
const resolved = new Map();

export function offerThemes(button, changed) {
  const apply = () => {
    root.dataset.theme = localStorage.getItem("theme") ?? (system.matches ? "dark" : "light");
    resolved.clear();
    changed();
  };
  button.onclick = () => {
    localStorage.setItem("theme", root.dataset.theme === "dark" ? "light" : "dark");
    apply();
  };
  system.onchange = apply;
  apply();
}

/** One of the style sheet's colours, for the canvas and the charts, which cannot read CSS. */
export function colour(name, opacity = 1) {
  if (!resolved.has(name)) {
    const probe = document.head.appendChild(document.createElement("meta"));
    probe.style.color = `var(--${name})`;
    resolved.set(name, getComputedStyle(probe).color.match(/\d+/g).slice(0, 3));
    probe.remove();
  }
  return `rgba(${resolved.get(name)},${opacity})`;
}
