// What happened in a period, and what one monitor believed meanwhile.

import { get } from "../shared/api.js";
import { chart } from "../shared/chart.js";
import { h } from "../shared/dom.js";
import { moment, plain, sentence } from "../shared/words.js";
import { changed, fetchAgain, fetchedOnce, href } from "./page.js";

const HOUR_S = 3600;
const DAY_S = 24 * HOUR_S;
const PERIODS = new Map([
  ["hour", ["Last hour", HOUR_S]],
  ["day", ["Last 24 hours", DAY_S]],
  ["week", ["Last 7 days", 7 * DAY_S]],
  ["month", ["Last 30 days", 30 * DAY_S]],
  ["year", ["Last year", 365 * DAY_S]],
  ["dates", ["Between dates"]],
]);
const LIMITS = [100, 1000, 10_000];
const NOTES = { start: "The daemon started", stop: "The daemon stopped", gap: "Nothing was watched" };

const historyOnce = fetchedOnce();
const curvesOnce = fetchedOnce();
let monitors = [];
let limit = LIMITS[0];

addEventListener("hashchange", () => (limit = LIMITS[0]));

export function historyView(query) {
  const chosen = { period: "day", from: today(), to: today(), ...query };
  const ask = (path, more) => () => get(path, { ...bounds(chosen), monitor: chosen.monitor, ...more });
  const history = historyOnce(limit, ask("history", { limit }));
  monitors = history.value?.monitors.filter((name) => name !== "system") ?? monitors;
  const plotted = chosen.monitor ?? (monitors.length === 1 ? monitors[0] : null);
  return [
    controls(chosen),
    plotted && curves(plotted, curvesOnce(plotted, ask("curves", { monitor: plotted }))),
    h("section", { class: "card stack tight", tabindex: -1 },
      h("h2", null, "What happened"),
      history.value ? rowList(history.value) : h("p", { class: "soft" }, history.problem ?? "Loading…")),
  ];
}

function today() {
  const now = new Date();
  return new Date(now - now.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}

function bounds({ period, from, to }) {
  const seconds = PERIODS.get(period)?.[1];
  if (seconds) return { last_s: seconds };
  return { since: new Date(`${from}T00:00`).toJSON(), until: new Date(`${to}T24:00`).toJSON() };
}

function controls(chosen) {
  const field = (label, tag, name, props, ...children) => h("label", { key: name, class: "field" }, label, h(tag, {
    ...props,
    onchange: ({ target }) => location.replace(href({ view: "history", ...chosen, [name]: target.value })),
  }, children));
  const option = (name, value, label) => h("option", { key: value, value, selected: value === (chosen[name] ?? "") }, label);
  return h("div", { class: "row controls" },
    field("Period", "select", "period", null, [...PERIODS].map(([value, [label]]) => option("period", value, label))),
    chosen.period === "dates" && field("From", "input", "from", { type: "date", value: chosen.from }),
    chosen.period === "dates" && field("To", "input", "to", { type: "date", value: chosen.to }),
    field("Monitor", "select", "monitor", null,
      option("monitor", "", "All monitors"), monitors.map((name) => option("monitor", name, name))),
    h("button", { key: "refresh", onclick: fetchAgain }, "Refresh"));
}

function curves(monitor, { value, problem }) {
  const hasPoints = value?.graphs.length > 0;
  return h("section", { class: "card stack tight" },
    h("h2", null, `Beliefs of ${monitor}`),
    hasPoints && chart(value, clockAxis(value.start)),
    h("p", { class: "soft small" }, !value ? problem ?? "Loading…"
      : `${hasPoints ? "" : "None were logged in this period. "}The last minute may not be on the disk yet.`));
}

function clockAxis(start) {
  const day = { day: "numeric", month: "short" };
  const time = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  return {
    steps: [60, 300, 900, HOUR_S, 6 * HOUR_S, 12 * HOUR_S, DAY_S, 2 * DAY_S],
    origin: new Date(1000 * start).setHours(0, 0, 0, 0) / 1000,
    // From noon, so that a change to or from summer time cannot shift the date.
    label: (x, step) => step < DAY_S ? new Date(1000 * x).toLocaleString([], time) : new Date(1000 * (x + DAY_S / 2)).toLocaleString([], day),
  };
}

function rowList({ rows, has_more }) {
  const next = LIMITS.find((number) => number > limit);
  return [
    rows.length === 0 && h("p", { class: "soft" }, "Nothing was logged in this period."),
    h("ul", { class: "lines" }, rows.map(rowItem)),
    has_more && (next
      ? h("button", { onclick: () => ((limit = next), changed()) }, "Show older")
      : h("p", { class: "soft" }, "There is more. Choose a shorter period, or one monitor.")),
  ];
}

function rowItem({ time, monitor, what, event, note, has_black_box }) {
  const isRaise = what === "raised" && !event.test;
  const title = event ? `${event.test ? "Test: " : ""}${sentence(plain(event.alarm))} ${what}` : NOTES[what];
  const detail = what === "raised" ? event.because.join("; ") : what === "gap" ? note : "";
  return h("li", { class: "entry" },
    h("time", { class: "soft small", datetime: time }, moment(time)),
    h("div", null,
      h(isRaise ? "strong" : "span", null, title),
      event && h("span", { class: "soft" }, ` · ${monitor}`),
      detail && h("p", { class: "soft small" }, sentence(detail))),
    has_black_box && h("a", { href: href({ view: "black-box", occurrence: event.occurrence }) }, "Black box"));
}
