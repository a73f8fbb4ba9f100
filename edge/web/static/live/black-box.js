// One alarm: what happened, in words, and then the signals and beliefs around it.

import { get } from "../shared/api.js";
import { chart } from "../shared/chart.js";
import { h } from "../shared/dom.js";
import { icon } from "../shared/icons.js";
import { duration, moment, quantity, sentence } from "../shared/words.js";
import { markButton } from "./commands.js";
import { life, verdict } from "./occurrence.js";
import { changed, fetchAgain, fetchedOnce } from "./page.js";
import { HOUR_S } from "./period.js";

const FROM_ALARM = {
  gap: "not watched",
  steps: [1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800, ...[1, 2, 6, 12, 24, 48, 240].map((hours) => hours * HOUR_S)],
  label(x, step) {
    const [size, unit] = step >= HOUR_S ? [HOUR_S, "h"] : step >= 60 ? [60, "min"] : [1, "s"];
    return x ? `${x > 0 ? "+" : "−"}${Math.abs(x) / size} ${unit}` : "alarm";
  },
};
const TOLD_BEFORE = 4;
const TOLD_AFTER = 2;

const boxOnce = fetchedOnce();
let shownWhole = null;

export function blackBoxView({ occurrence }) {
  const { value: box, problem } = boxOnce(occurrence, () => get("black-box", { occurrence }));
  const isWhole = shownWhole === occurrence;
  const zoom = (label, whole) =>
    h("button", { "aria-pressed": whole === isWhole, onclick: () => ((shownWhole = whole ? occurrence : null), changed()) }, label);
  const refresh = h("button", { key: "refresh", onclick: fetchAgain }, "Refresh");
  if (!box) return h("section", { class: "card row apart" }, h("p", { class: "soft" }, problem ?? "Loading the black box…"), refresh);
  const drawn = isWhole ? box.whole : box.zoomed;
  return [
    summary(box),
    h("section", { class: "card stack" },
      h("div", { class: "row filters" }, zoom("The event", false), zoom("All of it", true), refresh),
      box.problem && h("p", { class: "notice" }, icon("warning"), box.problem),
      drawn.graphs.length ? graphs(drawn) : h("p", null, "No readings came in this time.")),
  ];
}

/** A reading that never moved is said in words, since a flat line has no scale to be read by. */
function graphs(drawn) {
  const values = ({ curves }) => new Set(curves.flatMap(({ points }) => points.map(([, y]) => y)));
  const flat = drawn.graphs.filter((graph) => graph.unit !== null && values(graph).size === 1);
  const said = flat.flatMap(({ curves, unit }) => curves.map(({ name, points }) => `${name} at ${quantity(points[0][1], unit)}`));
  return [
    chart({ ...drawn, graphs: drawn.graphs.filter((graph) => !flat.includes(graph)) }, FROM_ALARM),
    said.length > 0 && h("p", { class: "soft small" }, `Unchanged: ${said.join("; ")}.`),
  ];
}

function summary({ monitor, meaning, time, occurrence, whole }) {
  return h("section", { class: "card stack tight", tabindex: -1 },
    h("div", null,
      h("h2", null, meaning),
      h("p", { class: "soft small" }, `${monitor} · ${moment(time)} · a recording, not live`)),
    occurrence?.because.length > 0 && h("p", null, `${sentence(occurrence.because.join("; "))}.`),
    story(whole.bands[0]?.spans ?? []),
    occurrence && [
      h("p", { class: "soft small" }, life(occurrence)),
      occurrence.verdict && h("p", null, verdict(occurrence)),
      h("div", { class: "row" }, markButton({ monitor, name: occurrence.alarm }, occurrence.id, occurrence)),
    ]);
}

function story(spans) {
  const next = spans.findIndex(({ start }) => start >= 0);
  const cut = next < 0 ? spans.length : next;
  const when = ({ start }) => (Math.abs(start) <= 0.5 ? "At the alarm" : `${duration(Math.abs(start))} ${start < 0 ? "before" : "after"}`);
  return h("ol", { class: "story", "aria-label": "What happened" },
    spans.slice(Math.max(0, cut - TOLD_BEFORE), cut + TOLD_AFTER).map((span) =>
      h("li", null, h("span", { class: "soft" }, span === spans[0] ? "At first" : when(span)), h("strong", null, span.label))));
}
