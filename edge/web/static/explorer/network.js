// The network, with a belief bar per state. A click on a state sets or retracts the finding.

import { openDialog } from "../shared/dialog.js";
import { h } from "../shared/dom.js";
import { percent } from "../shared/words.js";
import { act } from "./session.js";
import { findingsStrip, search, toolbar } from "./tools.js";
import { view } from "./viewport.js";

const HEAD = 7;

export function networkView(picture, state) {
  const { width, height, nodes, pasts, arcs } = picture;
  const [beliefs, findings] = [new Map(state.beliefs), new Map(state.findings)];
  const size = (scale) => ({ width: `${scale * width}px`, height: `${scale * height}px` });
  return h("section", { class: "card network", "aria-label": "Network" },
    toolbar(picture),
    h("div", { class: "viewport" },
      h("div", { class: "extent", style: size(view.scale) },
        h("div", { class: "canvas", style: { ...size(1), transform: `scale(${view.scale})` } },
          h("svg", { width, height, "aria-hidden": true }, arcs.map(arc)),
          pasts.map(([name, box]) => h("div", { class: "past", style: placed(box), "aria-hidden": true },
            h("strong", null, name), h("span", null, "slice before"))),
          nodes.map((node) => nodeBox(node, beliefs.get(node.name) ?? [], findings.get(node.name)))))),
    findingsStrip(picture, state.findings));
}

function placed([x, y, width, height]) {
  return { left: `${x - width / 2}px`, top: `${y - height / 2}px`, width: `${width}px`, "min-height": `${height}px` };
}

function arc([fromPast, route]) {
  const [endX, endY] = route.at(-1);
  const points = [...route.slice(0, -1), [endX, endY - HEAD]];
  const bends = points.slice(1).map(([x, y], n) => {
    const middle = (points[n][1] + y) / 2;
    return `C${points[n][0]} ${middle} ${x} ${middle} ${x} ${y}`;
  });
  return h("g", { class: fromPast ? "arc from-past" : "arc" },
    h("path", { d: `M${points[0].join(" ")}${bends.join("")}` }),
    h("polygon", { points: `${endX},${endY} ${endX - 4},${endY - HEAD} ${endX + 4},${endY - HEAD}` }));
}

function describe(name, about) {
  openDialog((close) => h("div", { class: "stack" },
    h("h2", { id: "dialog-title" }, name),
    h("p", { class: "description" }, about),
    h("button", { onclick: close }, "Close")));
}

function nodeBox({ name, title, about, states, parents, is_decision, columns, box }, belief, found) {
  const role = is_decision ? "A decision" : parents.length > 0 ? `Depends on ${parents.join(", ")}` : null;
  const toggle = (state) => act(({ findings }) =>
    ({ action: "find", node: name, state: new Map(findings).get(name) === state ? null : state }));
  const marks = [found !== undefined && "observed", is_decision && "decision", name === search.found && "sought"];
  return h("div", {
    key: name,
    class: ["node", ...marks.filter(Boolean)].join(" "),
    style: { ...placed(box), "--columns": columns },
    role: "group",
    "aria-label": name,
    "aria-description": role,
  },
  h("header", { title: role },
    about && h("button", { class: "describe", "aria-label": `About ${name}`, onclick: () => describe(name, about) }, "i"),
    h("h2", null, name), title && h("p", null, title)),
  states.map((state, n) => h("button", {
    "aria-pressed": state === found,
    title: `${state}: ${belief[n]}`,
    style: { "--share": belief[n] },
    onclick: () => toggle(state),
  }, h("span", null, state), h("span", null, percent(belief[n], 1)))));
}
