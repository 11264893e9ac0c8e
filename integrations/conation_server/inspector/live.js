// Data that must not go stale unseen.

import { useData } from "./api.js";
import { count } from "./format.js";
import { html, useEffect, useRef, useState } from "./preact.js";

const REFRESH_SECONDS = 10;

/** Like `useData`, but fetched again while the page is on show. It adds the data's `age` in seconds. */
export function useLive(path, query, options) {
  const found = useData(path, query, options);
  const [, tick] = useState();
  const last = useRef({}).current;
  if (found.data !== last.data) Object.assign(last, { data: found.data, at: Date.now() });
  // An error stays on show until a call succeeds.
  if (!found.busy) last.error = found.error;
  useEffect(() => {
    const ended = Date.now();
    const timer = setInterval(() => {
      tick(Date.now());
      // A call under way is left to time out, or a server that hangs would never be noticed.
      if (!found.busy && !document.hidden && Date.now() - ended >= 1000 * REFRESH_SECONDS) found.reload();
    }, 1000);
    return () => clearInterval(timer);
  }, [found.busy]);
  return { ...found, error: last.error, age: Math.round((Date.now() - last.at) / 1000) };
}

export function Age({ of: { age } }) {
  const isStale = age > 1.5 * REFRESH_SECONDS;
  const span = age < 120 ? count(age, "second") : count(Math.round(age / 60), "minute");
  return html`<span class="age ${isStale ? "bad" : "quiet"}">${isStale ? `Out of date: this is ${span} old` : `Updated ${span} ago`}</span>`;
}
