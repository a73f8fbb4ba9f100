// The server's session, as last heard, and the actions that change it.

import { get, post } from "../shared/api.js";
import { keepDoing } from "../shared/polling.js";

const BUSY_PAUSE_MS = 150;
const IDLE_PAUSE_MS = 1000;
const REFUSAL_SHOWN_MS = 12_000;

export const session = { picture: null, state: null, chart: null, lost: null, refusal: null, changed: null };

let askNow;
let forgetting;
let turn = Promise.resolve();

export const hasSlices = (picture, state) => picture.is_temporal || state.drb !== null;

export function startSession(draw) {
  session.changed = draw;
  const pauseMs = () => (session.lost || session.state?.activity === "idle" ? IDLE_PAUSE_MS : BUSY_PAUSE_MS);
  askNow = keepDoing(() => inTurn(ask), pauseMs);
}

/** `describe` is called when the action's turn has come, and so sees what those before it did. */
export function act(describe) {
  return attempt(() => inTurn(async () => accept(await post("state", describe(session.state)))));
}

/** Whether it worked. If not, the page says why. */
export async function attempt(work) {
  session.refusal = await work().then(() => null, (failure) => failure.message);
  clearTimeout(forgetting);
  forgetting = setTimeout(forgetRefusal, REFUSAL_SHOWN_MS);
  session.changed();
  askNow();
  return session.refusal === null;
}

export function forgetRefusal() {
  session.refusal = null;
  session.changed();
}

// One request at a time, so that an old answer never overtakes a new one.
function inTurn(work) {
  const done = turn.then(work);
  turn = done.catch(() => {});
  return done;
}

async function ask() {
  try {
    await accept(await get("state"));
    session.lost = null;
  } catch (failure) {
    session.lost = failure.message;
  }
  session.changed();
}

async function accept(state) {
  if (JSON.stringify(state) === JSON.stringify(session.state)) return;
  const picture = state.picture_id === session.state?.picture_id ? session.picture : await get("picture");
  Object.assign(session, { picture, state, chart: hasSlices(picture, state) ? await get("curves") : null });
}
