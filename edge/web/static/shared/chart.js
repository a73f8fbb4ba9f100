// Graphs over one shared axis. Curves differ by dash as well as by colour.

import { h } from "./dom.js";
import { figure, percent } from "./words.js";

const COLOURS = 6;
const DASHES = ["none", "7 4", "1 4", "9 4 1 4", "14 5", "3 5", "7 4 1 4 1 4"];
const MAX_TICKS = 6;
const SIDE = 1000;
const MIN_MARK_SPACING = 0.25;

/** An axis has `label(x, step)`, and may have the `steps` that it likes and an `origin` to count them from. */
export function chart({ start, end, graphs, marks }, axis) {
  const across = (x) => (x - start) / (end - start);
  const steps = axis.steps ?? Array.from({ length: 30 }, (_, n) => [1, 2, 5][n % 3] * 10 ** Math.floor(n / 3));
  const step = steps.find((size) => (end - start) / size < MAX_TICKS) ?? steps.at(-1);
  const origin = axis.origin ?? 0;
  const ticks = [];
  for (let x = origin + Math.ceil((start - origin) / step) * step; x <= end; x += step) {
    ticks.push({ place: across(x), label: axis.label(x, step) });
  }
  const placed = marks.map(([x, label]) => ({ place: across(x), label }));
  return h("div", { class: "chart" }, graphs.map((one, n) => graph(one, across, ticks, placed, n === 0)));
}

function graph({ title, curves, is_probability, levels }, across, ticks, marks, isFirst) {
  const values = curves.flatMap(({ points }) => points.map(([, y]) => y)).filter((y) => y !== null);
  const least = values.reduce((a, b) => Math.min(a, b), Infinity);
  const most = values.reduce((a, b) => Math.max(a, b), -Infinity);
  const spare = least === most ? Math.abs(most) / 10 || 1 : 0;
  const [low, high] = is_probability ? [0, 1] : [least - spare, most + spare];
  const down = (y) => 0.96 - (0.92 * (y - low)) / (high - low);
  const say = is_probability ? percent : figure;
  const summary = values.length ? `from ${say(least)} to ${say(most)}` : "no values";
  return h("figure", { key: title },
    h("figcaption", null, h("strong", null, title), !title.endsWith(curves[0]?.name) || curves.length > 1 ? legend(curves) : null),
    h("svg", { class: "graph", role: "img", "aria-label": `${title}: ${summary}` },
      [low, high].map((y) => [
        rule("grid", 0, down(y), 1, down(y)),
        text("value", 0, down(y), say(y), { dx: -6, dy: 4 }),
      ]),
      levels.map(([name, y], n) => [
        rule("level", 0, down(y), 1, down(y)),
        text("note", 0, down(y), `${name} at ${percent(y)}`, { dx: 4, dy: n ? -5 : 13 }),
      ]),
      ticks.map(({ place, label }) => [
        rule("grid", place, 0.04, place, 0.96),
        text(place > 0.97 ? "tick last" : "tick", place, 1, label, { dy: 13 }),
      ]),
      h("svg", { viewBox: `0 0 ${SIDE} ${SIDE}`, preserveAspectRatio: "none", "aria-hidden": true },
        curves.map(({ points }, n) => h("path", { ...lineStyle(n), d: path(points, across, down) }))),
      marks.map(({ place }) => rule("mark", place, 0, place, 1)),
      isFirst && spaced(marks).map(({ place, label }) =>
        text(place > 0.5 ? "note strong last" : "note strong", place, 0.5, label, { dx: place > 0.5 ? -5 : 5 }))));
}

// The numbers of colours and dashes have no common factor, so each pair comes once before the width changes.
function lineStyle(n) {
  const width = 2 + 1.5 * Math.floor(n / (COLOURS * DASHES.length));
  return { class: `curve c${n % COLOURS}`, "stroke-dasharray": DASHES[n % DASHES.length], "stroke-width": width };
}

function legend(curves) {
  return curves.map(({ name, points }, n) => points.length > 0 && h("span", { class: "legend" },
    h("svg", { "aria-hidden": true }, h("path", { ...lineStyle(n), d: "M1 5H29" })), name));
}

function path(points, across, down) {
  let drawing = false;
  return points.map(([x, y]) => {
    const continues = drawing;
    drawing = y !== null;
    if (!drawing) return "";
    const point = `${(SIDE * across(x)).toFixed(1)} ${(SIDE * down(y)).toFixed(1)}`;
    return continues ? `L${point}` : `M${point}h0`; // A lone point still shows.
  }).join("");
}

function spaced(marks) {
  let last = -Infinity;
  return marks.filter(({ place }) => place - last >= MIN_MARK_SPACING && ((last = place), true));
}

const share = (fraction) => `${(100 * fraction).toFixed(2)}%`;

function rule(kind, x1, y1, x2, y2) {
  return h("line", { class: kind, x1: share(x1), y1: share(y1), x2: share(x2), y2: share(y2) });
}

function text(kind, x, y, label, shift) {
  return h("text", { class: kind, x: share(x), y: share(y), ...shift }, label);
}
