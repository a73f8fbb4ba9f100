// Which part of the network is in view, and how large.

import { session } from "./session.js";

const LEGIBLE_SCALE = 0.85;
const MAX_SCALE = 2;
const ZOOM_STEP = 1.25;

export const view = { scale: 1 };

let opened;
let placed;

const element = () => document.querySelector(".viewport");

function fittingScale() {
  const { width, height } = session.picture;
  return Math.min(1, (element().offsetWidth - 1) / width, (element().offsetHeight - 1) / height);
}

/** Call it after each drawing. A new picture opens at a legible size, where the most nodes are. */
export function openIfNew(picture) {
  if (picture === opened) return;
  opened = picture;
  const scale = Math.max(fittingScale(), LEGIBLE_SCALE);
  const room = [element().clientWidth / scale, element().clientHeight / scale];
  const within = (place, axis) => Math.min(Math.max(place, room[axis] / 2), [picture.width, picture.height][axis] - room[axis] / 2);
  const boxes = picture.nodes.map(({ box }) => box);
  const holds = (centre, box) => [0, 1].every((axis) => 2 * Math.abs(box[axis] - centre[axis]) + box[axis + 2] <= room[axis]);
  const candidates = boxes.map(([x, y, , height]) => [within(x, 0), within(y - height / 2 + room[1] / 2 - 10, 1)]);
  const counts = candidates.map((centre) => boxes.filter((box) => holds(centre, box)).length);
  show(scale, candidates[counts.indexOf(Math.max(...counts))]);
}

export function zoom(steps) {
  show(Math.min(Math.max(view.scale * ZOOM_STEP ** steps, Math.min(fittingScale(), 0.5)), MAX_SCALE), centre());
}

export const fit = () => show(fittingScale(), [session.picture.width / 2, session.picture.height / 2]);

export function reveal({ box: [x, y, width, height] }) {
  const scale = Math.max(view.scale, LEGIBLE_SCALE);
  // Of a node larger than the view, the corner with its name.
  const shown = (middle, size, room) => Math.min(middle, middle - size / 2 + room / scale / 2 - 10);
  show(scale, [shown(x, width, element().clientWidth), shown(y, height, element().clientHeight)]);
}

/** Near an edge the view cannot be centred as asked, and zooming back must still return there. */
function centre() {
  const { scrollLeft, scrollTop, clientWidth, clientHeight } = element();
  if (placed.scrollLeft === scrollLeft && placed.scrollTop === scrollTop) return placed.centre;
  const { width, height } = session.picture;
  const middle = (scrolled, room, size) => (scrolled + Math.min(room, size * view.scale) / 2) / view.scale;
  return [middle(scrollLeft, clientWidth, width), middle(scrollTop, clientHeight, height)];
}

function show(scale, [x, y]) {
  view.scale = scale;
  session.changed();
  const port = element();
  port.scrollTo(x * scale - port.clientWidth / 2, y * scale - port.clientHeight / 2);
  placed = { centre: [x, y], scrollLeft: port.scrollLeft, scrollTop: port.scrollTop };
}
