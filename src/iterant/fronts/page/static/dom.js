// Views describe elements, and `patch` changes the document only where it differs from that.
// So an update keeps scroll, focus, selection and what was typed. A string is always a text node.

const SVG = "http://www.w3.org/2000/svg";
// Control characters cannot be seen, and direction marks can make a command read as another.
const UNSEEN = /[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
const spelt = (found) => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`;

/**
 * `h("td.cell.pass", {title: "…", onclick}, ...children)`. Give `key` to children that move.
 * `drawn(node, isNew)` is called once the element is up to date.
 */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const first = children[0];
  const props = first?.constructor === Object ? children.shift() : {};
  const names = [...classes, props.class].filter(Boolean).join(" ");
  return new Described(tag, { ...props, class: names || null }, children);
}

class Described {
  constructor(tag, props, children) {
    Object.assign(this, { tag, props, children });
  }
}

export function patch(parent, ...children) {
  const wanted = new Map(keyed(children, ""));
  const had = parent.drawn ?? new Map();
  for (const [key, node] of had) {
    if (!wanted.has(key)) node.remove();
  }
  parent.drawn = new Map();
  let next = parent.firstChild;
  for (const [key, child] of wanted) {
    const node = had.get(key) ?? create(child, parent);
    parent.drawn.set(key, node);
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
    update(node, child);
  }
}

// A child with no key is known by its place, and one that is left out still holds its place.
function* keyed(children, prefix) {
  for (const [index, child] of children.entries()) {
    if (Array.isArray(child)) yield* keyed(child, `${prefix}${index}.`);
    else if (child instanceof Described) {
      yield [`${prefix}${child.props.key ?? index} ${child.tag}`, child];
    } else if (child || child === 0) yield [`${prefix}${index}`, String(child)];
  }
}

function create(child, parent) {
  if (typeof child === "string") return document.createTextNode("");
  const drawing = child.tag === "svg" || parent.namespaceURI === SVG;
  return drawing ? document.createElementNS(SVG, child.tag) : document.createElement(child.tag);
}

function update(node, child) {
  if (typeof child === "string") {
    if (node.given !== child) node.data = child.replace(UNSEEN, spelt);
    node.given = child;
    return;
  }
  const old = node.props;
  node.props = child.props;
  for (const name of Object.keys({ ...old, ...child.props })) {
    const value = child.props[name];
    if (name === "key" || name === "drawn" || value === old?.[name]) continue;
    if (name.startsWith("on")) node[name] = value;
    else if (value == null || value === false) node.removeAttribute(name);
    else node.setAttribute(name, value === true ? "" : value);
  }
  patch(node, ...child.children);
  child.props.drawn?.(node, !old);
}
