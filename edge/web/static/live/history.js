// What happened in a period, and what one monitor believed meanwhile.

import { get } from "../shared/api.js";
import { chart } from "../shared/chart.js";
import { h } from "../shared/dom.js";
import { icon } from "../shared/icons.js";
import { count, duration, moment, plain, sentence } from "../shared/words.js";
import { markButton } from "./commands.js";
import { life, verdict } from "./occurrence.js";
import { changed, fetchAgain, fetchedOnce, href } from "./page.js";
import { DAY_S, HOUR_S, chosenPeriod, monitorNames, periodControls, periodQuery } from "./period.js";

const LIMITS = [100, 1000];

const historyOnce = fetchedOnce();
const curvesOnce = fetchedOnce();
const limits = new Map();
const unfolded = new Set();

export function historyView(query) {
  const chosen = chosenPeriod(query, "day");
  const asked = periodQuery(chosen);
  const key = JSON.stringify(asked);
  const limit = limits.get(key) ?? LIMITS[0];
  const { value, problem } = historyOnce(key, () => get("history", { ...asked, limit }));
  const plotted = chosen.monitor ?? (monitorNames().length === 1 ? monitorNames()[0] : null);
  const next = LIMITS.find((number) => number > limit);
  return [
    periodControls("history", chosen),
    plotted && curves(plotted, curvesOnce(key, () => get("curves", { ...asked, monitor: plotted }))),
    h("section", { class: "card stack tight", tabindex: -1 },
      h("h2", null, "What happened"),
      value ? rowList(value) : h("p", { class: "soft" }, problem ?? "Loading…"),
      value?.has_more && (next
        ? h("button", { onclick: () => (limits.set(key, next), fetchAgain()) }, "Show older")
        : h("p", { class: "soft" }, "There is more. Choose a shorter period, or one monitor."))),
  ];
}

function curves(monitor, result) {
  const { value, problem } = result;
  const hasPoints = value?.graphs.length > 0;
  if (value && result.drawnFrom !== value) Object.assign(result, { drawnFrom: value, drawn: chart(value, clockAxis(value.start)) });
  return h("section", { class: "card stack tight" },
    h("h2", null, `Alarms and beliefs of ${monitor}`),
    value && result.drawn,
    h("p", { class: "soft small" }, !value ? problem ?? "Loading…"
      : `${hasPoints ? "" : "It was not watching in this period, or its beliefs have been pruned. "}The last minute may not be on the disk yet.`));
}

function clockAxis(start) {
  const day = { day: "numeric", month: "short" };
  const time = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  return {
    gap: "not watched",
    steps: [60, 300, 900, HOUR_S, 3 * HOUR_S, 6 * HOUR_S, 12 * HOUR_S, DAY_S, 2 * DAY_S, 4 * DAY_S, 7 * DAY_S],
    origin: new Date(1000 * start).setHours(0, 0, 0, 0) / 1000,
    // From noon, so that a change to or from summer time cannot shift the date.
    label: (x, step) => step < DAY_S ? new Date(1000 * x).toLocaleString([], time) : new Date(1000 * (x + DAY_S / 2)).toLocaleString([], day),
  };
}

function rowList({ occurrences, downtimes, boxed }) {
  const rows = [
    ...occurrences.map((one) => [new Date(one.time), occurrenceRow(one, boxed.includes(one.id))]),
    ...downtimes.map(([start, end]) => [new Date(1000 * start), downtimeRow(start, end)]),
  ].sort(([one], [other]) => other - one);
  return rows.length ? h("ul", { class: "lines" }, rows.map(([, row]) => row)) : h("p", { class: "soft" }, "Nothing was logged in this period.");
}

function row(key, time, level, title, ...content) {
  return h("li", { key, class: `entry ${level}`, tabindex: -1 },
    h("time", { class: "soft small", datetime: new Date(time).toJSON() }, moment(time)),
    h("div", null, h("h3", null, icon(level), title), content));
}

function downtimeRow(start, end) {
  const title = end === null ? "Monitoring was stopped" : `Monitoring was down for ${duration(end - start)}`;
  return row(start, 1000 * start, "unwatched", title);
}

function occurrenceRow(occurrence, hasBox) {
  const { id, time, monitor, alarm, is_grave, test, has_onset, because, events } = occurrence;
  const isReal = has_onset && !test;
  const level = !isReal ? "waiting" : is_grave ? "alarm" : "warning";
  const name = `${test ? "Test: " : ""}${sentence(plain(alarm))}${has_onset ? "" : ` ${events[0].event}`}`;
  const toggle = () => (unfolded.delete(id) || unfolded.add(id), changed());
  return row(id, time, level, h("span", null, name, h("span", { class: "soft" }, ` · ${monitor}`)),
    isReal && because.length > 0 && h("p", { class: "small" }, sentence(because.join("; "))),
    isReal && h("p", { class: "soft small" }, life(occurrence)),
    occurrence.verdict && h("p", { class: "small" }, verdict(occurrence)),
    h("div", { class: "row small" },
      hasBox && h("a", { href: href({ view: "black-box", occurrence: id }) }, "Black box"),
      isReal && monitor !== "system" && markButton({ monitor, name: alarm }, id, occurrence, "quiet"),
      events.length > 1 && h("button", { key: "events", class: "quiet", "aria-expanded": unfolded.has(id), onclick: toggle }, "Events")),
    unfolded.has(id) && h("ol", { class: "soft small" }, events.map((event) => h("li", null, eventWords(event, occurrence)))));
}

function eventWords({ time, event, by, verdict: word }, { reminders }) {
  const what = event === "reminder" && reminders > 1 ? `the last of ${count(reminders)} reminders` : event;
  return `${moment(time)}: ${[what, word && `as ${word}`, by && `by ${by}`].filter(Boolean).join(" ")}`;
}
