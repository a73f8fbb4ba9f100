// The page's frame.

import { h, render } from "../shared/dom.js";
import { icon } from "../shared/icons.js";
import { controls } from "./controls.js";
import { networkView } from "./network.js";
import { plotView } from "./plot.js";
import { forgetRefusal, hasSlices, session, startSession } from "./session.js";
import { openIfNew } from "./viewport.js";

function draw() {
  const { picture, state, chart, lost, refusal } = session;
  const steps = picture && hasSlices(picture, state);
  const problem = lost ? `${lost} What you see is out of date.` : state?.problem;
  document.title = [picture?.name, "edgemon"].filter(Boolean).join(" · ");
  render(document.getElementById("page"),
    picture && controls(picture, state, steps),
    picture && h("div", { class: `panes${steps ? " with-plot" : ""}${lost ? " stale" : ""}` },
      networkView(picture, state),
      steps && plotView(picture, state, chart)),
    picture?.notes.length > 0 && h("div", { class: "notes soft small", tabindex: 0 }, picture.notes.map((note) => h("p", null, `Note: ${note}`))),
    h("div", { key: "problems", class: "afloat stack tight", role: "alert" },
      problem && notice(problem),
      refusal && !lost && notice(refusal, h("button", { onclick: forgetRefusal }, "Dismiss"))));
  if (picture) openIfNew(picture);
}

function notice(text, button) {
  return h("p", { class: "notice" }, icon("warning"), h("span", null, text), button);
}

startSession(draw);
