// Moving through slices, by hand or from a file.

import { h } from "../shared/dom.js";
import { count } from "../shared/words.js";
import { editLinks } from "./links.js";
import { act, session } from "./session.js";

let keepFindings = true;

export function controls(picture, state, hasSlices) {
  const suggests = !picture.is_temporal && picture.linking?.suggested.length > 0;
  return h("header", { class: "card stack tight" },
    h("div", { class: "row apart" },
      h("div", { class: "row title" },
        h("h1", null, picture.name),
        h("p", { class: "soft" }, hasSlices ? h("strong", { id: "slice" }, `Slice ${count(state.slice)}`) : "A static network",
          suggests && " · It looks like two slices drawn as one. Link them to follow it through time.")),
      h("div", { class: "row" },
        picture.linking && h("button", { onclick: () => editLinks(picture.linking) }, "Temporal links…"),
        hasSlices && action("Reset", { action: "reset" }),
        picture.is_temporal && action("Reset to slice 0", { action: "reset", to_slice: 0 }))),
    picture.about && h("p", { class: "about soft small", tabindex: 0 }, picture.about),
    hasSlices && stepping(state),
    state.drb !== null && reading(state));
}

function action(label, request) {
  return h("button", { onclick: () => act(() => request) }, label);
}

/** Its one button starts the work and then stops it, so the keyboard's focus stays where it is needed. */
function starter(isRunning, start, ...content) {
  const onsubmit = (event) => {
    event.preventDefault();
    const number = event.target.querySelector("input").valueAsNumber;
    act(() => (isRunning ? { action: "stop" } : start(number)));
  };
  // The second half of a double click would stop what the first has started.
  const onclick = (event) => {
    if (event.detail > 1 && event.target.matches("button")) event.preventDefault();
  };
  return h("form", { class: "row", novalidate: isRunning, autocomplete: "off", onsubmit, onclick }, content);
}

function stepping({ activity, done, wanted }) {
  const advance = (slices) => ({ action: "advance", slices, keep_findings: keepFindings });
  const keep = ({ target }) => ((keepFindings = target.checked), session.changed());
  const isRunning = activity === "advancing" && wanted > 1;
  return h("div", { class: "row steps" },
    h("button", { class: "primary", onclick: () => act(() => advance(1)) }, "Next slice"),
    starter(isRunning, advance,
      h("input", { type: "number", min: 1, max: 10_000_000, value: 10, required: true, "aria-label": "Slices to advance" }),
      h("button", { class: "toggle" }, isRunning ? "Stop" : "Advance")),
    h("label", { class: "row" },
      h("input", { type: "checkbox", checked: keepFindings, autocomplete: "off", onchange: keep }),
      "Keep the findings"),
    isRunning && h("label", { class: "row soft small" },
      h("progress", { max: wanted, value: done }), `${count(done)} of ${count(wanted)}`));
}

function reading({ activity, drb, period_s }) {
  const isRunning = activity === "reading";
  return starter(isRunning, (seconds) => ({ action: "resume", period_s: seconds }),
    h("button", { class: "toggle" }, isRunning ? "Pause" : "Resume"),
    h("label", { class: "row" }, `${isRunning ? "Reading" : "Paused. It reads"} ${drb} every`,
      h("input", { type: "number", min: 0.01, max: 86_400, step: "any", value: period_s, required: true, disabled: isRunning }), "s"));
}
