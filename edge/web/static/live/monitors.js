// A card for each of a few monitors, a list for many, or one monitor in full.

import { chart } from "../shared/chart.js";
import { h } from "../shared/dom.js";
import { icon } from "../shared/icons.js";
import { count, duration, percent, plain, quantity, sentence } from "../shared/words.js";
import { condition } from "./alarms.js";
import { shelfButton } from "./commands.js";
import { refresh, wanted } from "./feed.js";
import { channelList } from "./health.js";
import { changed, href } from "./page.js";

const LEVELS = { alarm: "Alarm", unwatched: "Not watched", warning: "Attention", ok: "Well" };
const LISTED_AT_FIRST = wanted.rows;
const LISTED_AT_MOST = 1000;
const AGO = { gap: "not watched", steps: [20, 30, 60], label: (x) => (x ? `−${-x % 60 ? `${-x} s` : duration(-x)}` : "now") };

export function monitorsView(present, chosen) {
  const { cards, level_counts } = present;
  const total = Object.values(level_counts).reduce((sum, number) => sum + number, 0);
  if (present.monitor !== chosen) return h("p", { class: "soft" }, "Loading…");
  if (chosen) {
    return cards.length ? monitorInFull(cards[0]) : h("p", { class: "soft" }, `There is no monitor “${chosen}”.`);
  }
  return cards.length === total ? h("div", { key: "cards", class: "cards" }, cards.map(summary)) : monitorList(present, total);
}

function state(level, words) {
  return h("p", { class: `state ${level}` }, icon(level), h("span", null, h("span", { class: "unseen" }, `${LEVELS[level]}: `), words));
}

function overview(card) {
  return [
    h("div", { class: "lead" }, state(card.level, card.words)),
    card.blindness && card.blindness !== card.words && state("unwatched", card.blindness),
    facts(card),
    chart(card.chart, AGO),
  ];
}

function summary(card) {
  return h("section", { key: card.name, class: "card stack tight" },
    h("div", { class: "row apart" },
      h("h2", null, card.name),
      h("a", { href: href({ view: "now", monitor: card.name }), "aria-label": `Details of ${card.name}` }, "Details")),
    overview(card));
}

function facts({ measures, forecasts, quiet }) {
  const pairs = [
    ...measures.map(([title, value, unit]) => [title, typeof value === "string" ? value : quantity(value, unit)]),
    ...forecasts.map(([name, chance]) => [`forecast of ${plain(name)}`, percent(chance, 1)]),
    ...(quiet ? [["quiet hours", "only life-safety alarms are raised"]] : []),
  ];
  return pairs.length > 0 && h("dl", { class: "facts" }, pairs.map(([title, value]) =>
    h("div", null, h("dt", { class: "soft" }, sentence(title)), h("dd", null, sentence(value)))));
}

function monitorInFull(card) {
  return h("div", { key: card.name, class: "stack" },
    h("section", { class: "card stack tight" },
      h("div", { class: "row apart" },
        h("h2", null, card.name),
        h("a", { href: href({ view: "history", monitor: card.name }) }, "Its history")),
      h("p", { class: "soft small" }, card.about),
      overview(card)),
    h("div", { class: "cards" },
      card.beliefs.map(([node, belief]) => h("section", { key: node, class: "card stack tight" },
        h("h3", null, `Belief in ${node}`),
        h("div", { class: "beliefs" }, belief.map(([name, chance]) => [
          h("span", null, name),
          h("span", { class: "bar", style: { "--share": chance } }),
          h("span", null, percent(chance)),
        ])))),
      h("section", { key: "/channels", class: "card stack tight" }, h("h3", null, "Its sensors"), channelList(card.channels)),
      h("section", { key: "/alarms", class: "card stack tight" },
        h("h3", null, "Its alarms"),
        h("ul", { class: "lines" }, card.alarms.map((alarm) => h("li", { key: alarm.name, class: "row apart", tabindex: -1 },
          h("div", null, sentence(plain(alarm.name)), h("p", { class: "soft small" }, condition(alarm.report, card.blindness && alarm.report.node ? "not being watched" : "normal"))),
          shelfButton(alarm)))))));
}

function monitorList({ rows, row_count, level_counts }, total) {
  const choose = (choice) => (Object.assign(wanted, { rows: LISTED_AT_FIRST }, choice), changed(), refresh());
  const filter = (level, label, number) =>
    h("button", { "aria-pressed": wanted.level === level, onclick: () => choose({ level }) }, `${label} ${count(number)}`);
  return h("section", { key: "list", class: "card stack", tabindex: -1 },
    h("div", { class: "row apart" },
      h("div", { class: "row filters", role: "group", "aria-label": "Monitors to show" },
        filter(null, "All", total),
        Object.entries(LEVELS).map(([level, label]) => filter(level, label, level_counts[level] ?? 0))),
      h("input", {
        type: "search",
        placeholder: "Name, group or state",
        "aria-label": "Find a monitor",
        value: wanted.search,
        oninput: ({ target }) => choose({ search: target.value }),
      })),
    h("div", { class: "tiles" }, rows.map(({ name, level, words }) =>
      h("a", { key: name, class: `tile ${level}`, href: href({ view: "now", monitor: name }) },
        h("strong", null, name), state(level, words)))),
    row_count === 0 && h("p", { class: "soft" }, "No monitor matches."),
    row_count > rows.length && (wanted.rows < LISTED_AT_MOST
      ? h("button", { onclick: () => choose({ rows: LISTED_AT_MOST }) }, `Show more of the ${count(row_count)} monitors`)
      : h("p", { class: "soft" }, `Search to find the other ${count(row_count - rows.length)}.`)));
}
