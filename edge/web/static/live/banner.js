// The one thing to read at a glance.

import { h } from "../shared/dom.js";
import { icon } from "../shared/icons.js";
import { moment, sentence } from "../shared/words.js";
import { href } from "./page.js";

const LOSSES = {
  fault: ["This page has failed", "It cannot tell whether all is well. Reload it."],
  401: ["Signed out", "This page cannot tell whether all is well. Reload it to sign in."],
  503: ["Monitoring is down", "Assume that nothing is being watched, and that no alarm will come. Check in person."],
};
const NO_CONNECTION = ["No connection", "This page cannot tell whether all is well. It keeps trying."];

function message({ present, failure }) {
  if (present) return present.headline;
  if (!failure) return { level: "waiting", title: "Connecting…", lines: [] };
  const [title, line] = LOSSES[failure.status] ?? NO_CONNECTION;
  return { level: "lost", title, lines: [line] };
}

const BADGES = { ok: "Live", alarm: "Alarm", unwatched: "Not watched", warning: "Attention" };

/** The banner in a word, for the header, which stays in view. */
export function badge(feed) {
  const { level } = message(feed);
  return h("span", { class: `badge ${level}` }, icon(level), BADGES[level] ?? "Not live");
}

export const bannerTitle = (feed) => message(feed).title;

export function banner(feed, isElsewhere) {
  const { level, title, lines } = message(feed);
  const leadsOn = isElsewhere && feed.present && level !== "ok";
  return h("section", { class: `banner ${level}${isElsewhere ? " compact" : ""}` },
    icon(level),
    h("div", null,
      h("h2", null, title),
      lines.map((line) => h("p", null, line)),
      level === "lost" && lastKnown(feed),
      leadsOn && h("a", { href: href({ view: "now" }) }, "Go to the overview")));
}

function lastKnown({ failure, lastHeard, lastHeadline, lastAlarms }) {
  const seen = lastHeadline?.level === "alarm" ? lastHeadline.lines : [];
  const alarms = seen.length ? seen : lastAlarms;
  return h("div", { class: "last-known" },
    alarms.length > 0 && h("p", null, h("strong", null, `There was an alarm when contact was lost. ${alarms.join("; ")}.`)),
    lastHeard && h("p", null, `Last heard: ${moment(lastHeard)}.`),
    failure.status > 0 && h("p", null, sentence(failure.message)));
}
