// Choosing a period and a monitor, for History and the report.

import { get } from "../shared/api.js";
import { h } from "../shared/dom.js";
import { fetchAgain, fetchedOnce, href } from "./page.js";

export const HOUR_S = 3600;
export const DAY_S = 24 * HOUR_S;

const PERIODS = new Map([
  ["hour", ["Last hour", HOUR_S]],
  ["day", ["Last 24 hours", DAY_S]],
  ["week", ["Last 7 days", 7 * DAY_S]],
  ["month", ["Last 30 days", 30 * DAY_S]],
  ["year", ["Last year", 365 * DAY_S]],
  ["dates", ["Between dates"]],
]);

const monitorsOnce = fetchedOnce();
let optionsOf = {};

const listed = () => monitorsOnce("", () => get("monitors")).value;

export const monitorNames = () => (listed() ?? []).filter((name) => name !== "system");

export function chosenPeriod(query, period) {
  const now = new Date();
  const today = new Date(now - now.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
  return { period, from: today, to: today, ...query };
}

/** As the server takes it. */
export function periodQuery({ period, from, to, monitor }) {
  const last_s = PERIODS.get(period)?.[1];
  if (last_s) return { last_s, monitor };
  return { since: new Date(`${from}T00:00`).toJSON(), until: new Date(`${to}T24:00`).toJSON(), monitor };
}

export function periodControls(view, chosen, ...more) {
  const field = (label, tag, name, props, ...children) => h("label", { key: name, class: "field" }, label, h(tag, {
    ...props,
    onchange: ({ target }) => location.replace(href({ view, ...chosen, [name]: target.value })),
  }, children));
  const option = (name, value, label) => h("option", { key: value, value, selected: value === (chosen[name] ?? "") }, label);
  // A plant has thousands, and the page is drawn twice a second.
  if (optionsOf.names !== listed() || optionsOf.monitor !== chosen.monitor || !optionsOf.options) {
    optionsOf = { names: listed(), monitor: chosen.monitor, options: monitorNames().map((name) => option("monitor", name, name)) };
  }
  return h("div", { class: "row controls" },
    field("Period", "select", "period", null, [...PERIODS].map(([value, [label]]) => option("period", value, label))),
    chosen.period === "dates" && field("From", "input", "from", { type: "date", value: chosen.from }),
    chosen.period === "dates" && field("To", "input", "to", { type: "date", value: chosen.to }),
    (optionsOf.options.length > 1 || chosen.monitor) && field("Monitor", "select", "monitor", null, option("monitor", "", "All monitors"), optionsOf.options),
    h("button", { key: "refresh", onclick: fetchAgain }, "Refresh"),
    more);
}
