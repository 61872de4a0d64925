// Building elements. Text only ever becomes a text node or an attribute's value, never markup.

/** `h("a.card.wide", { href }, ...children)`. What is null or false is left out. */
export function h(selector, ...rest) {
  return build((tag) => document.createElement(tag), selector, rest);
}

export function svg(selector, ...rest) {
  const create = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  return build(create, selector, rest);
}

/** Set attributes, touching only those that differ. */
export function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value == null || value === false) element.removeAttribute(name);
    else if (element.getAttribute(name) !== `${value}`) element.setAttribute(name, value);
  }
}

/**
 * Give `parent` these children, editing the present ones so that focus and selection survive.
 * A child with a `data-key` stays the same element wherever it moves, so a focused button never
 * comes to stand for another row. The others are matched in order.
 */
export function patch(parent, ...children) {
  const present = [...parent.childNodes];
  const keyed = new Map(present.filter(keyOf).map((node) => [keyOf(node), node]));
  const plain = present.filter((node) => !keyOf(node));
  const nodes = nodesOf(children).map((node) => {
    const match = keyOf(node) ? keyed.get(keyOf(node)) : plain.shift();
    keyed.delete(keyOf(node));
    return match?.nodeName === node.nodeName ? edit(match, node) : node;
  });
  const kept = new Set(nodes);
  for (const node of present) if (!kept.has(node)) node.remove();
  nodes.forEach((node, at) => putAt(parent, node, at));
}

function keyOf(node) {
  return node.dataset?.key;
}

function edit(present, wanted) {
  if (present instanceof Text) {
    if (present.data !== wanted.data) present.data = wanted.data;
    return present;
  }
  const names = [...present.getAttributeNames(), ...wanted.getAttributeNames()];
  set(present, Object.fromEntries(names.map((name) => [name, wanted.getAttribute(name)])));
  [present.onclick, present.onchange] = [wanted.onclick, wanted.onchange];
  patch(present, ...wanted.childNodes);
  return present;
}

/** Moving an element takes its focus away, so the others move out of a focused one's way. */
function putAt(parent, node, at) {
  while (parent.childNodes[at] !== node) {
    if (node.contains(document.activeElement)) parent.append(parent.childNodes[at]);
    else parent.insertBefore(node, parent.childNodes[at] ?? null);
  }
}

function build(create, selector, children) {
  const [tag, ...classes] = selector.split(".");
  const element = create(tag);
  if (children[0]?.constructor === Object) set(element, children.shift());
  if (classes.length) element.classList.add(...classes);
  element.append(...nodesOf(children));
  return element;
}

function nodesOf(children) {
  return children
    .flat(Infinity)
    .filter((child) => child != null && child !== false && child !== "")
    .map((child) => (child instanceof Node ? child : new Text(child)));
}
