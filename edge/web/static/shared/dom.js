// Describing a page, and changing the real one only where it differs, so that focus, selection and
// typing survive every update. Text only ever becomes a text node or an attribute's value.

const SVG = "http://www.w3.org/2000/svg";
const drawn = new WeakMap();

/** Props are attributes, except `key`, `on…` listeners, `value`, `checked`, and `style` as an object. */
export function h(tag, props, ...children) {
  return { tag, props: props ?? {}, children };
}

export function render(root, ...children) {
  const focused = document.activeElement;
  const havens = [];
  for (let above = focused; above; above = above.parentElement) havens.push(above);
  patchChildren(root, children);
  if (document.activeElement !== focused) {
    // If it is gone, never the next button: a second Enter would act on something else.
    havens.find((element) => element.isConnected && (element === focused || element.hasAttribute("tabindex")))
      ?.focus({ preventScroll: true });
  }
}

function patchChildren(parent, children) {
  const existing = new Map([...parent.childNodes].map((node) => [drawn.get(node)?.identity, node]));
  // A child left out with `condition && …` keeps its place, so its neighbours keep their identities.
  const wanted = children.flat(Infinity).flatMap((child, place) => {
    if (child === false || child == null || child === "") return [];
    const identity = `${child.tag} ${child.props?.key === undefined ? place : `key ${child.props.key}`}`;
    const node = existing.get(identity) ?? create(parent, child.tag);
    existing.delete(identity);
    if (drawn.get(node)?.child === child) return [node]; // The very same description, such as a long report.
    if (child.tag) {
      patchProps(node, drawn.get(node)?.child.props ?? {}, child.props);
      patchChildren(node, child.children);
    } else if (node.data !== String(child)) {
      node.data = child;
    }
    drawn.set(node, { identity, child });
    return [node];
  });
  const kept = new Set(wanted);
  for (const node of [...parent.childNodes]) if (!kept.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function create(parent, tag) {
  if (!tag) return document.createTextNode("");
  const isSvg = tag === "svg" || parent.namespaceURI === SVG;
  return isSvg ? document.createElementNS(SVG, tag) : document.createElement(tag);
}

function patchProps(element, before, after) {
  for (const name of Object.keys({ ...before, ...after })) {
    const value = after[name];
    if (name === "key" || value === before[name]) continue;
    if (name.startsWith("on") || name === "value" || name === "checked") element[name] = value ?? null;
    else if (name === "style") Object.entries(value ?? {}).forEach((pair) => element.style.setProperty(...pair));
    else if (typeof value === "boolean" && !name.startsWith("aria-")) element.toggleAttribute(name, value);
    else if (value == null) element.removeAttribute(name);
    else element.setAttribute(name, value);
  }
}
