// Requests to the server, with the person's key where it wants one.

const STORED_KEY = "iterant key";
let keyHeader; // undefined until the server has said

export class Refusal extends Error {
  /** The status is 0 where there was no answer. */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// Kept for this tab only, and never in an address or a cookie.
export const key = {
  get: () => sessionStorage.getItem(STORED_KEY),
  set: (text) => sessionStorage.setItem(STORED_KEY, text),
  /** With all else that the tab has kept for its holder. */
  forget: () => sessionStorage.clear(),
};

/** GET, or POST where there is a body. */
export async function ask(path, body) {
  const headers = body ? { "Content-Type": "application/json" } : {};
  if (key.get()) {
    if (keyHeader === undefined) keyHeader = (await send("access")).key_header;
    headers[keyHeader ?? "Authorization"] = keyHeader ? key.get() : `Bearer ${key.get()}`;
  }
  return send(path, { headers, method: body ? "POST" : "GET", body: JSON.stringify(body) });
}

async function send(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Refusal(0, "The server does not answer.");
  });
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return answer;
  const said = typeof answer?.error === "string" && answer.error;
  throw new Refusal(response.status, said || `The server answered with ${response.status}.`);
}

/** Calls `step` for ever while the tab is in sight. `step` gives the pause before the next call. */
export function repeat(step) {
  let wake, woken;
  (async () => {
    for (;;) {
      woken = false;
      const pause = await step();
      if (woken) continue;
      await new Promise((resolve) => {
        wake = resolve;
        if (!document.hidden) setTimeout(resolve, pause);
      });
    }
  })();
  const now = () => {
    woken = true;
    wake?.();
  };
  document.addEventListener("visibilitychange", () => document.hidden || now());
  return now;
}
