import { render } from "./dom.js";

const SETTLE_MS = 600;

let settling;

/** The page is about to move, and the second half of a double tap must not land on whatever comes there. */
export function holdTaps() {
  document.documentElement.classList.add("settling");
  clearTimeout(settling);
  settling = setTimeout(() => document.documentElement.classList.remove("settling"), SETTLE_MS);
}

/** Shows a modal dialog. `describe(close, redraw)` gives its content, which has a heading `#dialog-title`. */
export function openDialog(describe) {
  const dialog = document.body.appendChild(document.createElement("dialog"));
  const redraw = () => render(dialog, describe(() => dialog.close(), redraw));
  dialog.setAttribute("aria-labelledby", "dialog-title");
  dialog.tabIndex = -1;
  dialog.onclose = () => dialog.remove();
  redraw();
  holdTaps();
  dialog.showModal();
}
