// Graphs over one shared axis. Curves differ by dash as well as by colour.

import { h } from "./dom.js";
import { figure, percent } from "./words.js";

const COLOURS = 8;
const DASHES = ["none", "7 4", "1 4", "9 4 1 4", "14 5", "3 5", "7 4 1 4 1 4"];
const MAX_TICKS = 6;
const LAST_PLACE = 0.97;
const SIDE = 1000;
const LETTER_SHARE = 0.028; // Of a phone’s width.

/**
 * An axis has `label(x, step)`. It may have the `steps` that it likes, an `origin` to count them from, and the
 * `gap`'s meaning.
 */
export function chart({ start, end, graphs, bands, details, mark }, axis) {
  const across = (x) => (x - start) / (end - start);
  const steps = axis.steps ?? Array.from({ length: 30 }, (_, n) => [1, 2, 5][n % 3] * 10 ** Math.floor(n / 3));
  const step = steps.find((size) => (end - start) / size < MAX_TICKS) ?? steps.at(-1);
  const origin = axis.origin ?? 0;
  const ticks = [];
  for (let x = origin + Math.ceil((start - origin) / step) * step; x <= end; x += step) {
    const [place, label] = [across(x), axis.label(x, step)];
    // A label at the right edge lies wholly to the left of its line, where it may run into the one before.
    const fits = place <= LAST_PLACE || 1.5 * LETTER_SHARE * label.length < step / (end - start);
    ticks.push({ place, label: fits ? label : null });
  }
  const frame = { across, ticks, mark: mark === null ? null : across(mark), gap: axis.gap };
  return h("div", { class: "chart" },
    bands.map((one) => band(one, frame)),
    graphs.map((one) => graph(one, frame)),
    details.length > 0 && h("details", { key: "/details" },
      h("summary", null, "Beliefs in each state"),
      h("div", { class: "chart" }, details.map((one) => graph(one, frame)))));
}

function band({ title, spans }, { across, mark }) {
  const tones = new Map(spans.filter(({ label }) => label).map(({ label, tone }) => [label, tone]));
  return h("figure", { key: `band ${title}`, class: "banded" },
    h("figcaption", null, h("strong", null, title),
      [...tones].map(([label, tone]) => h("span", { class: "legend" }, h("i", { class: `span ${tone}` }), label))),
    h("div", { class: "band", "aria-hidden": true },
      spans.map(({ start, end, label, tone }) => {
        const width = across(end) - across(start);
        const style = { left: `min(${share(across(start))}, 100% - 5px)`, width: share(width) };
        return h("span", { class: `span ${tone}`, style, title: label || title }, width > LETTER_SHARE * label.length && label);
      }),
      mark !== null && h("b", { style: { left: share(mark) } })));
}

function graph({ title, curves, unit, levels, is_raw }, { across, ticks, mark, gap }) {
  const values = curves.flatMap(({ points }) => points.map(([, y]) => y)).filter((y) => y !== null);
  const least = values.reduce((a, b) => Math.min(a, b), Infinity);
  const most = values.reduce((a, b) => Math.max(a, b), -Infinity);
  const spare = least === most ? Math.abs(most) / 10 || 1 : 0;
  const [low, high] = unit === null ? [0, 1] : [least - spare, most + spare];
  const down = (y) => 0.96 - (0.92 * (y - low)) / (high - low);
  const say = unit === null ? percent : figure;
  const scale = is_raw ? ["low", "high"] : [say(low), say(high)];
  const summary = values.length ? `from ${say(least)} to ${say(most)}` : "no values";
  const gaps = gap && unit === null ? gapsOf(curves.find(({ points }) => points.length)?.points ?? [], across) : [];
  return h("figure", { key: title },
    h("figcaption", null, h("strong", null, unit ? `${title} (${unit})` : title),
      (curves.length > 1 || !title.toLowerCase().endsWith(curves[0]?.name.toLowerCase())) && legend(curves),
      gaps.length > 0 && h("span", { key: "gap", class: "legend" }, h("i", { class: "span unwatched" }), gap)),
    h("div", { class: "plot", title: is_raw ? `Readings ${summary}` : null },
      gaps.map(([from, to]) => h("span", { class: "span unwatched", style: { left: `min(${share(from)}, 100% - 2px)`, width: share(to - from) } })),
      h("svg", { key: "graph", class: "graph", role: "img", "aria-label": `${title}: ${summary}` },
        [low, high].map((y, n) => [
          rule("grid", 0, down(y), 1, down(y)),
          text("value", 0, down(y), scale[n], { dx: -6, dy: 4 }),
        ]),
        levels.map(([name, y], n) => [
          rule("level", 0, down(y), 1, down(y)),
          text("note", 0, down(y), `${name} at ${percent(y)}`, { dx: 4, dy: n ? -5 : 13 }),
        ]),
        ticks.map(({ place, label }) => [
          rule("grid", place, 0.04, place, 0.96),
          label !== null && text(place > LAST_PLACE ? "tick last" : "tick", place, 1, label, { dy: 13 }),
        ]),
        h("svg", { viewBox: `0 0 ${SIDE} ${SIDE}`, preserveAspectRatio: "none", "aria-hidden": true },
          curves.map((curve, n) => h("path", { ...lineStyle(curve, n), d: path(curve.points, across, down) }))),
        mark !== null && rule("mark", mark, 0, mark, 1))));
}

/** Each from its start to the first after it, or to the end. */
function gapsOf(points, across) {
  const gaps = [];
  points.forEach(([x, y], n) => {
    const wasDrawn = n === 0 || points[n - 1][1] !== null;
    if (y === null && wasDrawn) gaps.push([across(x), 1]);
    else if (y !== null && !wasDrawn) gaps.at(-1)[1] = across(x);
  });
  return gaps;
}

// The numbers of colours and dashes have no common factor, so each pair comes once before the width changes.
function lineStyle({ is_alarming }, n) {
  const width = (is_alarming ? 3 : 2) + 1.5 * Math.floor(n / (COLOURS * DASHES.length));
  const colour = is_alarming ? "alarming" : `c${n % COLOURS}`;
  return { class: `curve ${colour}`, "stroke-dasharray": DASHES[n % DASHES.length], "stroke-width": width };
}

function legend(curves) {
  return curves.map((curve, n) => curve.points.length > 0 && h("span", { class: "legend" },
    h("svg", { "aria-hidden": true }, h("path", { ...lineStyle(curve, n), d: "M1 5H29" })), curve.name));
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

const share = (fraction) => `${(100 * fraction).toFixed(2)}%`;

function rule(kind, x1, y1, x2, y2) {
  return h("line", { class: kind, x1: share(x1), y1: share(y1), x2: share(x2), y2: share(y2) });
}

function text(kind, x, y, label, shift) {
  return h("text", { class: kind, x: share(x), y: share(y), ...shift }, label);
}
