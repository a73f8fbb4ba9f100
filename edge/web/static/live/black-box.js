// One alarm: what happened, in words, and then the signals and beliefs around it.

import { get } from "../shared/api.js";
import { chart } from "../shared/chart.js";
import { h } from "../shared/dom.js";
import { icon } from "../shared/icons.js";
import { duration, moment, sentence } from "../shared/words.js";
import { markButton } from "./commands.js";
import { life, verdict } from "./occurrence.js";
import { changed, fetchAgain, fetchedOnce } from "./page.js";

const SECONDS = { gap: "not watched", label: (x) => (x ? `${x > 0 ? "+" : "−"}${Math.abs(x)} s` : "alarm") };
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
      drawn.graphs.length ? chart(drawn, SECONDS) : h("p", null, "No readings came in this time.")),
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
