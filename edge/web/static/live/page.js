// What all views share: the address after the #, and a way to say that the page must be drawn again.

const RESULTS_KEPT = 8;

let draw = () => {};
let visit = 0;
let entry;
const scrolls = new Map();

export const changed = () => draw();

export function fetchAgain() {
  visit += 1;
  draw();
}

/** Names the present entry of the browser's history, so that Back and Forward can find its place again. */
function enter() {
  if (!history.state) history.replaceState(Math.random(), "");
  entry = history.state;
}

export function onChange(drawPage) {
  draw = drawPage;
  history.scrollRestoration = "manual";
  enter();
  addEventListener("hashchange", ({ oldURL }) => {
    const [before, after] = [route(new URL(oldURL).hash), route()];
    const isSameView = before.view === after.view && (after.view !== "now" || before.monitor === after.monitor);
    scrolls.set(entry, scrollY);
    enter();
    fetchAgain();
    if (scrolls.has(entry) || !isSameView) scrollTo(0, scrolls.get(entry) ?? 0);
  });
}

export function route(hash = location.hash) {
  return { view: "now", ...Object.fromEntries(new URLSearchParams(hash.slice(1))) };
}

export function href(query) {
  return `#${new URLSearchParams(Object.entries(query).filter(([, value]) => value))}`;
}

/**
 * A result that is fetched once for each key and visit. It has `value` or `problem` when it has come.
 * Until then it has the key's earlier value, so that the page keeps its length and the reader their place.
 */
export function fetchedOnce() {
  const results = new Map();
  return (key, fetchValue) => {
    let result = results.get(key);
    if (result?.visit !== visit) {
      result = { visit, value: result?.value, isLoading: true };
      results.delete(key);
      results.set(key, result);
      if (results.size > RESULTS_KEPT) results.delete(results.keys().next().value);
      fetchValue()
        .then((value) => ({ value }), (error) => ({ value: undefined, problem: error.message }))
        .then((outcome) => (Object.assign(result, outcome, { isLoading: false }), changed()));
    }
    return result;
  };
}
