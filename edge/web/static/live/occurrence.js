// An occurrence's life in words.

import { count, duration, sentence } from "../shared/words.js";

export function answer({ acknowledged, acknowledged_after_s }) {
  if (!acknowledged) return "not acknowledged";
  const after = acknowledged_after_s === null ? "" : ` after ${duration(acknowledged_after_s)}`;
  return `acknowledged${acknowledged.by ? ` by ${acknowledged.by}` : ""}${after}`;
}

export function verdict({ verdict: word, marked_by, note }) {
  return `Marked ${word === "real" ? "real" : "a false alarm"}${marked_by ? ` by ${marked_by}` : ""}${note ? `: “${note}”` : "."}`;
}

export function life(occurrence) {
  const { time, cleared, reminders, events } = occurrence;
  const has = (kind) => events.some(({ event }) => event === kind);
  return sentence([
    has("suppressed") && "began while shelved",
    cleared ? `lasted ${duration(Math.max(0, new Date(cleared) - new Date(time)) / 1000)}` : "no end is logged",
    answer(occurrence),
    reminders > 0 && `${count(reminders)} reminder${reminders > 1 ? "s" : ""}`,
    has("shelved") && "shelved",
  ].filter(Boolean).join(" · "));
}
