// Requests to the page's own server.

const PATIENCE_MS = 60_000;

/** `status` is 0 when no answer came. */
export class Failure extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export function get(path, query = {}, patienceMs = PATIENCE_MS) {
  return request(address(path, query), {}, patienceMs, "json");
}

export function post(path, body) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return request(`/api/${path}`, options, PATIENCE_MS / 4, "json");
}

export async function download(path, name, query = {}, patienceMs = PATIENCE_MS) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await request(address(path, query), {}, patienceMs, "blob"));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), PATIENCE_MS);
}

function address(path, query) {
  return `/api/${path}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value != null))}`;
}

async function request(url, options, patienceMs, form) {
  let response, content;
  try {
    response = await fetch(url, { ...options, signal: AbortSignal.timeout(patienceMs) });
    content = await response[response.ok ? form : "text"]();
  } catch {
    throw new Failure(0, "The page’s server cannot be reached.");
  }
  if (!response.ok) throw new Failure(response.status, content.slice(0, 1000));
  return content;
}
