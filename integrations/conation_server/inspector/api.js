// Calls to the server, and the hooks by which a view follows them.

import { currentPlace, parameters } from "./place.js";
import { useEffect, useRef, useState } from "./preact.js";

const PATIENCE_SECONDS = 20;
/** The options of a call that embeds many messages. */
export const SLOW = { seconds: 120 };
const KEY = `conation key for ${location.pathname}`;

// The key lasts as long as the tab, and never enters an address.
export const storedKey = () => sessionStorage.getItem(KEY) ?? "";
export const storeKey = (key) => sessionStorage.setItem(KEY, key);

const failure = (code, message) => Object.assign(new Error(message), { code });

/** A route under /v1: a POST if there is a body, and otherwise a GET. An error has the server's `code`. */
export async function call(path, { query = {}, body, signal, seconds = PATIENCE_SECONDS } = {}) {
  const key = storedKey();
  let response, text;
  try {
    response = await fetch(`v1/${path}?${parameters({ ...query, tenant: !key && currentPlace().tenant })}`, {
      signal: AbortSignal.any([AbortSignal.timeout(1000 * seconds), signal].filter(Boolean)),
      method: body ? "POST" : "GET",
      cache: "no-store",
      headers: { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) },
      body: body && JSON.stringify(body),
    });
    text = await response.text();
  } catch (error) {
    const isLate = error.name === "TimeoutError";
    throw failure("unavailable", isLate ? `The server did not answer in ${seconds} seconds.` : "The server cannot be reached.");
  }
  const isJson = response.headers.get("Content-Type")?.startsWith("application/json");
  const data = isJson && text ? JSON.parse(text) : null;
  if (response.ok && (isJson || !text)) return data;
  if (data?.error && data.message) throw failure(data.error, data.message);
  throw failure("unavailable", `The server cannot be reached: something in between answered with status ${response.status}.`);
}

/**
 * Follows a GET as `{data, error, busy, reload}`. Without a path, nothing is fetched. What belongs to an earlier path
 * or query is never returned, so one customer's data cannot show under another's address.
 */
export function useData(path, query = {}, options = {}) {
  const wanted = path && `${path}?${parameters(query)}`;
  const [round, setRound] = useState(0);
  const [last, setLast] = useState({});
  useEffect(() => {
    if (!wanted) return;
    const controller = new AbortController();
    const settle = (outcome) => controller.signal.aborted || setLast({ wanted, round, ...outcome });
    call(path, { query, signal: controller.signal, ...options }).then(
      (data) => settle({ data }),
      (error) => settle({ error }),
    );
    return () => controller.abort();
  }, [wanted, round]);
  const isCurrent = last.wanted === wanted;
  const busy = Boolean(wanted) && !(isCurrent && last.round === round);
  return {
    data: isCurrent ? last.data : undefined,
    error: isCurrent && !busy ? last.error : undefined,
    busy,
    reload: () => setRound((count) => count + 1),
  };
}

/** Follows something that the user sets off, as `{run, busy, error}`. While one run is under way, others are dropped. */
export function useAction(action) {
  const [state, setState] = useState({ busy: false });
  const isRunning = useRef(false);
  async function run(...parts) {
    if (isRunning.current) return;
    isRunning.current = true;
    setState({ busy: true });
    try {
      await action(...parts);
      setState({ busy: false });
    } catch (error) {
      setState({ busy: false, error });
    }
    isRunning.current = false;
  }
  return { run, ...state };
}
