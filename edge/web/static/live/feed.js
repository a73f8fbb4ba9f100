// The present state of the daemon. `feed.present` is null unless it is fresh, so no view can show it late.

import { get } from "../shared/api.js";
import { keepDoing } from "../shared/polling.js";
import { changed, route } from "./page.js";

const PAUSE_MS = 500;
const PATIENCE_MS = 3500;
const FRESH_MS = 5000;

export const feed = { present: null, failure: null, site: null, lastHeard: null, lastHeadline: null, lastAlarms: [] };

/** How much of a large site the browser wants. */
export const wanted = { search: "", level: null, rows: 48, alarms: 5 };

let asked;
let askNow;

export const refresh = () => askNow();

export function startFeed() {
  askNow = keepDoing(ask, () => PAUSE_MS);
  setInterval(expire, 250);
  // A phone that wakes shows the page as it left it, before any timer has run.
  for (const waking of ["visibilitychange", "pageshow", "online", "hashchange"]) {
    addEventListener(waking, () => (expire(), askNow()));
  }
  addEventListener("offline", askNow);
}

async function ask() {
  const { view, monitor } = route();
  const began = { wall: Date.now(), steady: performance.now() };
  try {
    const present = await get("now", { ...wanted, monitor: view === "now" ? monitor : null }, PATIENCE_MS);
    if (isOld(began)) return;
    asked = began;
    present.monitor = view === "now" ? monitor : undefined;
    const { site, headline } = present;
    Object.assign(feed, { present, site, failure: null, lastHeard: began.wall, lastHeadline: headline, lastAlarms: [] });
  } catch (failure) {
    Object.assign(feed, { present: null, failure });
    changed();
    // From the config and the database, which outlast a reload of the page.
    const known = failure.status === 503 && await get("last-known", {}, PATIENCE_MS).catch(() => null);
    if (known) Object.assign(feed, { site: feed.site ?? known.site, lastAlarms: known.alarms });
  }
  changed();
}

// One clock stands still while a phone sleeps, and the other can be set back.
function isOld({ wall, steady }) {
  return Math.max(Date.now() - wall, performance.now() - steady) > FRESH_MS;
}

function expire() {
  if (feed.present && isOld(asked)) {
    Object.assign(feed, { present: null, failure: { status: 0 } });
    changed();
  }
}
