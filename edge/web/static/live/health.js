// Whether the sensors, the ways of telling people and the daemon itself work.

import { h } from "../shared/dom.js";
import { icon } from "../shared/icons.js";
import { count, duration, figure, plain, quantity, sentence } from "../shared/words.js";

const CHANNEL_STATES = { working: "working", silent: "silent", faulty: "faulty", never_heard: "never heard" };
const NOTIFY_STATES = { untried: "not used since the start", working: "working", retrying: "trying again", failing: "failing" };

export function healthView(health) {
  const { problems, uptime_s, outbox, broker, notify, channels, more_monitors, sources, more_sources } = health;
  const { broken, unheard } = health.channel_counts;
  const works = !problems.length && !broken && !unheard && !notify.some(([, one]) => one.problem);
  return [
    section("Daemon",
      line(works, works ? "Every part works" : "Some parts do not work", `Running for ${duration(uptime_s)}`),
      problems.length > 0 && h("ul", null, problems.map((problem) => h("li", null, sentence(problem))))),
    h("div", { class: "cards" }, channels.map(([monitor, rows]) => section(`Sensors of ${monitor}`, channelList(rows)))),
    more_monitors > 0 && h("p", { class: "soft" }, `Monitors with a problem come first. The other ${count(more_monitors)} list their sensors under their own details.`),
    h("div", { class: "cards" },
      section("Who is told", h("ul", { class: "lines" }, notify.map(notifyItem), brokerItem(broker, outbox, notify))),
      section("Ports", h("ul", { class: "lines" }, sources.map(sourceItem)),
        more_sources > 0 && h("p", { class: "soft" }, `And ${count(more_sources)} more.`))),
  ];
}

/** The same in one line, for the overview. */
export function healthInBrief({ broker, notify, channel_counts: { working, broken, unheard } }) {
  const failing = notify.filter(([, { problem }]) => problem).length;
  return [
    line(working > 0 && !broken && !unheard, [
      `Sensors: ${count(working)} working`,
      broken && `${count(broken)} not`,
      unheard && !broken && `none heard on ${unheard > 1 ? `${count(unheard)} monitors` : "1 monitor"}`,
    ].filter(Boolean).join(", ")),
    notify.length > 0 && line(!failing, `Notifications: ${failing ? `${failing} of ${notify.length} failing` : "no failure"}`),
    broker && line(broker.connected && !broker.problem, `Broker: ${brokerState(broker)}`),
    !broker && !notify.length && line(false, "Alarms reach only this page"),
  ];
}

export function channelList(rows) {
  if (!rows.length) return line(null, "Readings are arriving", "Each sensor is listed once its first ones have been judged.");
  const isAbsent = ({ is_broken, status }) => !is_broken && status.state !== "working";
  const absent = rows.filter(isAbsent).map(({ title }) => title[0].toLowerCase() + title.slice(1));
  if (absent.length === rows.length) return line(false, "None has been heard", `${sentence(absent.join(", "))}.`);
  return h("ul", { class: "lines" },
    rows.filter((row) => !isAbsent(row)).map(({ name, title, is_broken, status: { state, unit = "", rate_hz, reading } }) =>
      h("li", { key: name, class: "channel" },
        line(!is_broken, title, [sentence(CHANNEL_STATES[state]), rate_hz && rate(rate_hz)].filter(Boolean).join(" · ")),
        h("p", null, reading != null && quantity(reading, unit)))),
    absent.length > 0 && h("li", { key: "/absent", class: "soft small" }, `Optional, and never heard: ${absent.join(", ")}.`));
}

const rate = (hertz) => (hertz >= 0.95 ? `${figure(Math.round(10 * hertz) / 10)} a second` : `every ${duration(1 / hertz)}`);

function section(title, ...content) {
  return h("section", { key: title, class: "card stack tight" }, h("h2", null, title), content);
}

/** `works` is null for what is not known. */
function line(works, words, detail) {
  const level = works === null ? "waiting" : works ? "ok" : "warning";
  return h("div", null, h("p", { class: `state ${level}` }, icon(level), words), detail && h("p", { class: "soft small" }, detail));
}

function item(key, problem, ...said) {
  return h("li", { key }, line(...said), problem && h("p", null, sentence(problem)));
}

function notifyItem([name, { state, after_s, problem, waiting, delivered_ago_s }]) {
  const details = [
    after_s ? `Told after ${duration(after_s)} without an answer` : "Told at once",
    delivered_ago_s !== null && `last reached ${duration(delivered_ago_s)} ago`,
    waiting > 0 && `${count(waiting)} waiting`,
  ];
  const works = state === "untried" ? null : state === "working";
  return item(name, problem, works, `${name}: ${NOTIFY_STATES[state]}`, details.filter(Boolean).join(" · "));
}

function brokerState({ connected, problem }) {
  return !connected ? "not connected" : problem ? "connected, but refusing" : "connected";
}

function brokerItem(broker, outbox, notify) {
  if (!broker) return !notify.length && item("/broker", null, false, "Nobody", "There is no broker and no notification channel, so alarms reach only this page.");
  const waiting = outbox === 1 ? "1 event waits" : `${outbox ? count(outbox) : "no"} events wait`;
  const detail = `${broker.address}${broker.tls ? ", with TLS" : ""} · ${waiting} to be sent`;
  return item("/broker", broker.problem, broker.connected && !broker.problem, `Broker: ${brokerState(broker)}`, detail);
}

function sourceItem([name, { live, silent_s, problem, format, location, counters }]) {
  const state = live ? "sending" : silent_s === null ? "never heard" : `silent for ${duration(silent_s)}`;
  const counts = Object.entries(counters).filter(([, number]) => number).map(([key, number]) => `${plain(key)} ${count(number)}`);
  return item(name, problem, live && !problem, `${name}: ${state}`, [`${format} on ${location}`, ...counts].join(" · "));
}
