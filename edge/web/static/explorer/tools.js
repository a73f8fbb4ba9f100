// Finding one's way in a large network: search, zoom, and the list of findings.

import { h } from "../shared/dom.js";
import { act, session } from "./session.js";
import { fit, reveal, zoom } from "./viewport.js";

export const search = { text: "", found: null };

function matches(nodes) {
  const sought = search.text.trim().toLowerCase();
  const rank = ({ name, title }) => [name.toLowerCase() === sought, name.toLowerCase().includes(sought), title.toLowerCase().includes(sought)].indexOf(true);
  return sought ? nodes.filter((node) => rank(node) >= 0).sort((one, other) => rank(one) - rank(other)) : [];
}

function goTo(node) {
  search.found = node?.name ?? null;
  if (node) reveal(node);
  else session.changed();
}

export function toolbar({ nodes }) {
  const found = matches(nodes);
  const place = found.findIndex(({ name }) => name === search.found);
  const oninput = ({ target }) => ((search.text = target.value), goTo(matches(nodes)[0]));
  const onsubmit = (event) => (event.preventDefault(), goTo(found[(place + 1) % found.length]));
  return h("div", { class: "row apart" },
    h("form", { class: "row search", role: "search", onsubmit },
      h("input", { type: "search", placeholder: "Find a node", "aria-label": "Find a node", title: "Enter goes to the next", value: search.text, oninput }),
      search.text.trim() && h("span", { class: "soft small", role: "status" }, found.length ? `${place + 1} of ${found.length}` : "No match")),
    h("div", { class: "row zoom" },
      h("button", { "aria-label": "Zoom out", onclick: () => zoom(-1) }, "−"),
      h("button", { "aria-label": "Zoom in", onclick: () => zoom(1) }, "+"),
      h("button", { onclick: fit }, "Fit")));
}

export function findingsStrip({ nodes }, findings) {
  return h("div", { class: "row findings", role: "group", "aria-label": "Findings", tabindex: -1 },
    findings.length === 0
      ? h("p", { class: "soft small" }, "No findings. Click a state to set it, and again to retract it.")
      : h("button", { onclick: () => act(() => ({ action: "retract" })) }, "Retract all"),
    findings.map(([node, state]) => h("span", { key: node, class: "finding" },
      h("button", { onclick: () => goTo(nodes.find(({ name }) => name === node)) }, `${node} = ${state}`),
      h("button", { "aria-label": `Retract ${node}`, onclick: () => act(() => ({ action: "find", node, state: null })) }, "×"))));
}
