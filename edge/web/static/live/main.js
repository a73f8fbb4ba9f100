// The page's frame: which view is open, and drawing it again whenever anything has changed.

import { h, render } from "../shared/dom.js";
import { icon } from "../shared/icons.js";
import { alarmsView } from "./alarms.js";
import { badge, banner, bannerTitle } from "./banner.js";
import { blackBoxView } from "./black-box.js";
import { commands, nameButton } from "./commands.js";
import { feed, startFeed } from "./feed.js";
import { healthInBrief, healthView } from "./health.js";
import { historyView } from "./history.js";
import { monitorsView } from "./monitors.js";
import { href, onChange, route } from "./page.js";
import { reportView } from "./report.js";

const TABS = [["now", "Now"], ["history", "History"], ["report", "Report"], ["health", "Health"]];

function draw() {
  try {
    drawPage();
  } catch (fault) {
    // As when the server has been upgraded under an open page. What was drawn before must not stand.
    Object.assign(feed, { present: null, lastHeadline: null, failure: { status: "fault" } });
    drawPage({ view: "now" });
    console.error(fault);
  }
}

function drawPage({ view, ...query } = route()) {
  render(document.getElementById("banner"), banner(feed, view !== "now" || "monitor" in query));
  document.title = [bannerTitle(feed), feed.site, "edgemon"].filter(Boolean).join(" · ");
  const tab = view === "black-box" ? "history" : view;
  render(document.getElementById("top"),
    h("div", { class: "site" },
      h("h1", null, feed.site ?? "edgemon"),
      badge(feed)),
    h("nav", null, TABS.map(([name, label]) =>
      h("a", { href: href({ view: name }), "aria-current": name === tab ? "page" : null }, label))));
  render(document.getElementById("view"),
    commands.problem && h("div", { class: "afloat", role: "alert" }, h("p", { class: "notice" }, icon("warning"), commands.problem)),
    h("div", { key: view, class: "stack", tabindex: -1 }, content(view, query)));
}

function content(view, query) {
  if (view === "history") return historyView(query);
  if (view === "report") return reportView(query);
  if (view === "black-box") return blackBoxView(query);
  if (!feed.present) return null;
  if (view === "health") return healthView(feed.present.health);
  return [
    feed.present.monitor === query.monitor && alarmsView(feed.present),
    monitorsView(feed.present, query.monitor),
    h("footer", { class: "row small" }, healthInBrief(feed.present.health), nameButton()),
  ];
}

onChange(draw);
startFeed();
draw();
