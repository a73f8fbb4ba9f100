// A card for each of a few monitors, a list for many, or one monitor in full.

import { chart } from "../shared/chart.js";
import { h } from "../shared/dom.js";
import { icon } from "../shared/icons.js";
import { count, duration, percent, plain, quantity, sentence } from "../shared/words.js";
import { condition } from "./alarms.js";
import { shelfButton } from "./commands.js";
import { changed, href } from "./page.js";

const LEVELS = { alarm: "Alarm", unwatched: "Not watched", warning: "Attention", ok: "Well" };
const LISTED_AT_FIRST = 48;
const AGO = { steps: [20, 30, 60], label: (x) => (x ? `−${-x % 60 ? `${-x} s` : duration(-x)}` : "now") };

const list = { search: "", level: null, limit: LISTED_AT_FIRST };

export function monitorsView({ rows, cards }, chosen) {
  if (chosen) {
    const card = cards.find(({ name }) => name === chosen);
    if (card) return monitorInFull(card);
    return h("p", { class: "soft" }, rows.some(({ name }) => name === chosen) ? "Loading…" : `There is no monitor “${chosen}”.`);
  }
  return cards.length === rows.length ? h("div", { key: "cards", class: "cards" }, cards.map(summary)) : monitorList(rows);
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
  const phrases = [
    ...measures.map(([title, value, unit]) => `${title}: ${quantity(value, unit)}`),
    ...forecasts.map(([name, chance]) => `forecast of ${plain(name)}: ${percent(chance, 1)}`),
    ...(quiet ? ["quiet hours: only life-safety alarms are raised"] : []),
  ];
  return phrases.length > 0 && h("p", { class: "soft small" }, phrases.map(sentence).join(" · "));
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
          h("span", null, plain(name)),
          h("span", { class: "bar", style: { "--share": chance } }),
          h("span", null, percent(chance)),
        ])))),
      h("section", { key: "/alarms", class: "card stack tight" },
        h("h3", null, "Its alarms"),
        h("ul", { class: "lines" }, card.alarms.map((alarm) => h("li", { key: alarm.name, class: "row apart", tabindex: -1 },
          h("div", null, sentence(plain(alarm.name)), h("p", { class: "soft small" }, condition(alarm.report))),
          shelfButton(alarm)))))));
}

function monitorList(rows) {
  const choose = (choice) => (Object.assign(list, { limit: LISTED_AT_FIRST }, choice), changed());
  const sought = list.search.trim().toLowerCase();
  const found = rows.filter(({ name, words, groups, level }) => (!list.level || level === list.level)
    && [name, words, ...groups].some((text) => text.toLowerCase().includes(sought)));
  const filter = (level, label, number) =>
    h("button", { "aria-pressed": list.level === level, onclick: () => choose({ level }) }, `${label} ${count(number)}`);
  return h("section", { key: "list", class: "card stack", tabindex: -1 },
    h("div", { class: "row apart" },
      h("div", { class: "row filters", role: "group", "aria-label": "Monitors to show" },
        filter(null, "All", rows.length),
        Object.entries(LEVELS).map(([level, label]) => filter(level, label, rows.filter((row) => row.level === level).length))),
      h("input", {
        type: "search",
        placeholder: "Name, group or state",
        "aria-label": "Find a monitor",
        value: list.search,
        oninput: ({ target }) => choose({ search: target.value }),
      })),
    h("div", { class: "tiles" }, found.slice(0, list.limit).map(({ name, level, words }) =>
      h("a", { key: name, class: `tile ${level}`, href: href({ view: "now", monitor: name }) },
        h("strong", null, name), state(level, words)))),
    found.length === 0 && h("p", { class: "soft" }, "No monitor matches."),
    found.length > list.limit
      && h("button", { onclick: () => choose({ limit: Infinity }) }, `Show all ${count(found.length)} monitors`));
}
