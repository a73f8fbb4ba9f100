// Acknowledging, marking and shelving.

import { post } from "../shared/api.js";
import { holdTaps, openDialog } from "../shared/dialog.js";
import { h } from "../shared/dom.js";
import { icon } from "../shared/icons.js";
import { plain, sentence, timeIn } from "../shared/words.js";
import { refresh } from "./feed.js";
import { changed, fetchAgain } from "./page.js";

const SETTLE_MS = 600;
const PROBLEM_SHOWN_MS = 30_000;
const SHELF_TIMES = [["15 minutes", 900], ["1 hour", 3600], ["8 hours", 28_800], ["1 day", 86_400], ["1 week", 604_800]];

export const commands = { busy: false, problem: null };

let forgetting;
let name = stored("name");

/** A browser may be set to refuse all storage. */
function stored(key, value) {
  try {
    return value === undefined ? localStorage.getItem(key) ?? "" : localStorage.setItem(key, value);
  } catch {
    return "";
  }
}

function nameField() {
  const oninput = ({ target }) => ((name = target.value), stored("name", name), changed());
  return h("label", { class: "field" }, "Your name", h("input", { value: name, maxlength: 100, autocomplete: "name", oninput }));
}

export function nameButton() {
  const ask = () => openDialog((close) => h("form", { class: "stack", onsubmit: (event) => (event.preventDefault(), close()) },
    h("h2", { id: "dialog-title" }, "Who is using this page?"),
    h("p", { class: "soft" }, "Others see this name when you acknowledge or mark an alarm. This browser remembers it."),
    nameField(),
    h("button", { class: "primary" }, "Done")));
  return h("button", { class: "quiet", onclick: ask }, name.trim() ? `You are ${name}` : "Give your name");
}

/** `subject` has the alarm's `monitor` and `name`. */
export function markButton(subject, occurrence, { verdict, note } = {}, kind) {
  return commandButton(verdict ? "Mark again…" : "Real or false…", subject, () => {
    let text = note ?? "";
    openDialog((close) => {
      const mark = (chosen) => () => (close(), give([subject], () => ({ command: "mark", occurrence, verdict: chosen, note: text.trim() || null })));
      return h("div", { class: "stack" },
        h("h2", { id: "dialog-title" }, `Was the “${plain(subject.name)}” alarm of ${subject.monitor} real?`),
        h("p", { class: "soft" }, "The answer goes into the report, and helps to tune the monitor. It does not acknowledge the alarm."),
        h("label", { class: "field" }, "Note",
          h("textarea", { rows: 2, maxlength: 500, value: text, oninput: ({ target }) => (text = target.value) })),
        nameField(),
        h("div", { class: "row" },
          h("button", { onclick: mark("real") }, "Real"),
          h("button", { onclick: mark("false") }, "False alarm"),
          h("button", { class: "quiet", autofocus: true, onclick: close }, "Cancel")));
    });
  }, kind);
}

/** Naming the occurrence means that an alarm which came after the page was drawn is never acknowledged unseen. */
export function acknowledge(alarms) {
  give(alarms, ({ report }) => ({ command: "acknowledge", occurrence: report.occurrence }));
}

export function commandButton(label, subject, onclick, kind) {
  const act = () => commands.busy || onclick();
  const props = { key: label, class: kind, "aria-disabled": commands.busy, onclick: act };
  return h("button", props, label, subject && h("span", { class: "unseen" }, ` ${plain(subject.name)} of ${subject.monitor}`));
}

export function shelfButton(alarm) {
  if (alarm.report.button) return null;
  return alarm.report.shelved
    ? commandButton("Unshelve", alarm, () => give([alarm], () => ({ command: "unshelve" })))
    : commandButton("Shelve…", alarm, () => askHowLong(alarm));
}

function askHowLong(alarm) {
  openDialog((close) => h("div", { class: "stack" },
    h("h2", { id: "dialog-title" }, `Shelve the “${plain(alarm.name)}” alarm of ${alarm.monitor}`),
    h("p", null, "Until the time is up, this alarm is neither raised nor repeated."),
    alarm.report.life_safety && h("p", { class: "notice" }, icon("warning"),
      "This alarm protects a life. While it is shelved, nobody is called."),
    h("div", { class: "stack tight" }, SHELF_TIMES.map(([label, seconds]) =>
      h("button", { onclick: () => (close(), give([alarm], () => ({ command: "shelve", seconds }))) }, `${label}, until ${timeIn(seconds)}`))),
    h("button", { class: "primary", autofocus: true, onclick: close }, "Cancel")));
}

async function give(alarms, commandFor) {
  Object.assign(commands, { busy: true, problem: null });
  clearTimeout(forgetting);
  holdTaps();
  changed();
  for (const alarm of alarms) {
    const command = { ...commandFor(alarm), alarm: alarm.name, by: name.trim() || null };
    try {
      await post("command", { monitor: alarm.monitor, command });
    } catch (failure) {
      const refused = failure.status === 400;
      const what = `${sentence(command.command)} “${plain(alarm.name)}” of ${alarm.monitor}`;
      commands.problem = `${what} ${refused ? "was refused" : "may not have arrived"}. ${sentence(failure.message)}`;
      if (!refused) break;
    }
  }
  refresh();
  holdTaps();
  forgetting = setTimeout(() => ((commands.problem = null), changed()), PROBLEM_SHOWN_MS);
  // A second Enter must not act on the next alarm either. By then the events are on the disk.
  setTimeout(() => ((commands.busy = false), fetchAgain()), SETTLE_MS);
}
