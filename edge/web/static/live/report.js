// The report on a period. The server describes it, just as it does for `edgemon report`.

import { download, get } from "../shared/api.js";
import { h } from "../shared/dom.js";
import { sentence } from "../shared/words.js";
import { changed, fetchedOnce } from "./page.js";
import { chosenPeriod, periodControls, periodQuery } from "./period.js";

const PATIENCE_MS = 600_000;

const reportOnce = fetchedOnce();
let saving = null;

export function reportView(query) {
  const chosen = chosenPeriod(query, "week");
  const asked = periodQuery(chosen);
  const { value, problem, isLoading } = reportOnce(JSON.stringify(asked), () => get("report", asked, PATIENCE_MS));
  const say = (words) => ((saving = words), changed());
  const save = () => {
    say("Preparing the file…");
    download("report.html", "report.html", asked, PATIENCE_MS).then(() => say(null), (failure) => say(failure.message));
  };
  const status = saving ?? problem ?? (isLoading && "Working it out…");
  return [
    periodControls("report", chosen, value && h("button", { key: "save", onclick: save }, "Save")),
    status && h("p", { class: "soft", role: "status" }, sentence(status)),
    value,
  ];
}
