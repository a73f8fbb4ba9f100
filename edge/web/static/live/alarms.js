// The alarms that are open or shelved, with their reasons and buttons.

import { get } from "../shared/api.js";
import { h } from "../shared/dom.js";
import { icon } from "../shared/icons.js";
import { count, duration, moment, plain, sentence, timeIn } from "../shared/words.js";
import { acknowledge, commandButton, markButton, shelfButton } from "./commands.js";
import { refresh, wanted } from "./feed.js";
import { answer, verdict } from "./occurrence.js";
import { fetchedOnce, href } from "./page.js";

const SHOWN_AT_FIRST = wanted.alarms;
const SHOWN_AT_MOST = 100;
const ANSWERS_FRESH_MS = 2000;
const CLOCKS_AGREE_S = 120;

const answersOnce = fetchedOnce();
let answers = [];

export function alarmsView({ alarms, alarm_count }) {
  // A life-safety alarm is acknowledged by itself, by someone who has read it.
  const routine = alarms.filter(({ report }) => !report.acknowledged && !report.life_safety);
  const showsMore = wanted.alarms > SHOWN_AT_FIRST;
  const toggle = () => ((wanted.alarms = showsMore ? SHOWN_AT_FIRST : SHOWN_AT_MOST), refresh());
  if (alarms.length) fetchAnswers(alarms);
  return alarms.length > 0 && h("section",
    { class: alarms.length > 2 ? "stack tight crowded" : "stack tight", "aria-label": "Alarms", tabindex: -1 },
    alarms.map(alarmCard),
    alarms.length > 2 && h("div", { key: "all", class: "row" },
      alarm_count > SHOWN_AT_FIRST && h("button", { onclick: toggle }, showsMore ? "Show fewer alarms" : `Show more of the ${count(alarm_count)} alarms`),
      routine.length > 1 && commandButton(`Acknowledge these ${routine.length}`, null, () => acknowledge(routine)),
      showsMore && alarm_count > alarms.length && h("p", { class: "soft" }, `${count(alarm_count - alarms.length)} less pressing ones are not shown.`)));
}

/** Who acknowledged and marked them is in the database, which the live state must never wait for. */
function fetchAnswers(alarms) {
  const ids = alarms.map(({ report }) => report.occurrence).join(" ");
  answers = answersOnce(Math.floor(Date.now() / ANSWERS_FRESH_MS), () => get("occurrences", { ids })).value ?? answers;
}

export function condition({ active, acknowledged, shelved, shelved_for_s, holds }, otherwise = "normal") {
  const words = [];
  if (active || !acknowledged) words.push(active ? "active" : "ended", acknowledged ? "acknowledged" : "not acknowledged");
  else if (holds) words.push("present, but held back");
  if (shelved) words.push(`shelved until ${timeIn(shelved_for_s ?? 0)} (${duration(shelved_for_s ?? 0)} more)`);
  return sentence(words.join(", ") || otherwise);
}

function whyHeld({ active, chattering, clears_in_s, suppressed }) {
  if (suppressed) return "It began while shelved, so nobody has been told yet.";
  if (!active || !chattering) return null;
  const why = "It has come and gone so often that it is kept on until its cause has stayed away for a while.";
  return clears_in_s === null ? why : `${why} The cause is gone now, and it clears in ${duration(clears_in_s)} if that lasts.`;
}

/** A daemon that cannot trust its clock does not count the time for which it was down. */
function age({ raised_ago_s }, logged) {
  const ago = `${duration(raised_ago_s)} ago`;
  const isOlder = logged?.has_onset && (Date.now() - new Date(logged.time)) / 1000 > raised_ago_s + CLOCKS_AGREE_S;
  return isOlder ? `at least ${ago}, logged on ${moment(logged.time)}` : ago;
}

function alarmCard(alarm) {
  const { monitor, name, meaning, serious, report } = alarm;
  const isOpen = report.active || !report.acknowledged;
  const level = isOpen && serious ? "alarm" : "warning";
  const isSystem = monitor === "system";
  const logged = isOpen ? answers.find(({ id }) => id === report.occurrence) : undefined;
  return h("article", { key: `${monitor}/${name}`, class: `card alarm-card ${level}`, tabindex: -1 },
    h("div", { class: "stack tight" },
      h("div", null,
        h("h2", { class: "state" }, icon(level), isOpen ? meaning : `The “${plain(name)}” alarm is shelved`),
        h("p", { class: "soft small" },
          h("a", { href: href(isSystem ? { view: "health" } : { view: "now", monitor }) }, monitor),
          ` · ${report.priority} priority`,
          isOpen && report.raised_ago_s !== null && ` · raised ${age(report, logged)}`)),
      h("p", null, h("strong", null, condition(report))),
      report.acknowledged && logged?.acknowledged && h("p", null, `${sentence(answer(logged))}.`),
      logged?.verdict && h("p", null, verdict(logged)),
      whyHeld(report) && h("p", null, whyHeld(report)),
      report.because.length > 0 && h("ul", null, report.because.map((reason) => h("li", null, sentence(reason)))),
      isOpen && report.action && h("p", null, "Best action: ", h("strong", null, plain(report.action)))),
    h("div", { class: "actions" },
      !report.acknowledged && commandButton("Acknowledge", alarm, () => acknowledge([alarm]), "primary"),
      shelfButton(alarm),
      isOpen && !isSystem && markButton(alarm, report.occurrence, logged),
      isOpen && !isSystem && h("a", { href: href({ view: "black-box", occurrence: report.occurrence }) }, "Black box")));
}
