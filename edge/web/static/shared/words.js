// Numbers, times and names as people read them.

export const plain = (name) => name.replaceAll("_", " ");
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const count = (number) => number.toLocaleString("en");
export const figure = (number) => (Math.abs(number) >= 1000 ? count(Math.round(number)) : String(Number(number.toPrecision(3))));
export const quantity = (number, unit) => `${figure(number)}${unit && unit !== "%" ? " " : ""}${unit}`;

/** Rounding never turns a doubt into a certainty. */
export function percent(probability, decimals = 0) {
  const least = 10 ** -decimals;
  const value = 100 * probability;
  if (value > 0 && value < least) return `<${least}%`;
  if (value < 100 - 1e-12 && value > 100 - least) return `>${100 - least}%`;
  return `${value.toFixed(value < least || value > 100 - least ? 0 : decimals)}%`;
}

export function duration(seconds) {
  if (seconds < 59.5) return `${Math.round(seconds)} s`;
  const whole = Math.round(seconds);
  if (whole < 600 && whole % 60) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  const minutes = Math.round(seconds / 60);
  if (minutes < 60) return `${minutes} min`;
  if (minutes < 2 * 1440) return `${Math.floor(minutes / 60)} h${minutes % 60 ? ` ${minutes % 60} min` : ""}`;
  const hours = Math.round(minutes / 60);
  return `${Math.floor(hours / 24)} days${hours % 24 ? ` ${hours % 24} h` : ""}`;
}

/** The clock's time so many seconds from now, with the date unless that is today's. */
export function timeIn(seconds) {
  const then = new Date(Date.now() + 1000 * seconds);
  const day = then.toDateString() === new Date().toDateString() ? {} : { weekday: "short", day: "numeric", month: "short" };
  return then.toLocaleString([], { ...day, hour: "numeric", minute: "2-digit" });
}

const MOMENT = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "medium" });
export const moment = (time) => MOMENT.format(new Date(time));
