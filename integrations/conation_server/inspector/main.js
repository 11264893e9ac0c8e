// What is on show, and the calls to the API. The address's fragment names it, so that it can be linked to.

import { decisionView } from "./decision.js";
import { conversationList, timeline } from "./timeline.js";

const DECISIONS = 300;
const part = (id) => document.getElementById(id);
const view = { conversations: [], session: null, entries: [], trial: null, selected: null };
let latest = null;

async function api(signal, path, query = {}, body = undefined) {
  const key = part("key").value.trim();
  const tenant = !key && part("tenant").value;
  const response = await fetch(`v1/${path}?${new URLSearchParams({ ...query, ...(tenant && { tenant }) })}`, {
    signal,
    method: body ? "POST" : "GET",
    cache: "no-store",
    headers: { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) },
    body: body && JSON.stringify(body),
  });
  if (response.status === 401) {
    part("key-label").hidden = false;
    part("tenant-label").hidden = true;
    part("key").focus();
    throw new Error(key ? "That key is not known." : "Enter an admin key.");
  }
  const data = await response.json();
  if (!response.ok) throw Object.assign(new Error(data.message), { code: data.error });
  return data;
}

// Runs one of the user's actions. A newer one cancels it, so that a slow answer never replaces a later one.
async function act(action) {
  latest?.abort();
  const { signal } = (latest = new AbortController());
  document.body.ariaBusy = "true";
  try {
    await action((...parts) => api(signal, ...parts));
    part("problem").textContent = "";
  } catch (error) {
    if (signal.aborted) return;
    part("problem").textContent = error.message;
  }
  draw();
  document.body.ariaBusy = "false";
}

async function open(call, session, decision) {
  const entries = session ? await call("history", { session, last: DECISIONS }) : [];
  let selected = entries.find((entry) => entry.decision.id === decision);
  if (decision && !selected) {
    const older = await lookup(call, decision);
    if (older?.session === session) entries.unshift((selected = { decision: older }));
  }
  selected ??= entries.findLast((entry) => !entry.decision.idle);
  Object.assign(view, { session, entries, trial: null, selected });
}

const lookup = (call, id) =>
  call(`decisions/${encodeURIComponent(id)}`).catch((error) => {
    if (error.code !== "not_found") throw error;
  });

async function load(call, session, decision) {
  Object.assign(view, { conversations: [], session: null, entries: [], trial: null, selected: null });
  const agent = await call("agent");
  part("agent").textContent = `${agent.name} · ${agent.tenant}`;
  view.conversations = await call("sessions");
  if (session) await open(call, session, decision);
  if (!view.entries.length) await open(call, view.conversations[0]?.session);
}

async function find(call, wanted) {
  const ofUser = await call("sessions", wanted ? { user: wanted } : {});
  if (ofUser.length || !wanted) {
    view.conversations = ofUser;
    return open(call, ofUser[0]?.session);
  }
  const decision = await lookup(call, wanted);
  await open(call, decision?.session ?? wanted, decision?.id);
  const user = view.entries[0]?.decision.user;
  view.conversations = user ? await call("sessions", { user }) : [];
}

async function attempt(call, text) {
  const last = part("continues").checked && view.entries.at(-1)?.decision;
  const stranger = `trial-${crypto.getRandomValues(new Uint32Array(2)).join("")}`;
  const who = last ? { session: last.session, user: last.user } : { session: stranger, user: stranger };
  view.selected = view.trial = { decision: await call("decide", {}, { text, ...who, commit: false }), trial: true };
}

function select(entry) {
  view.selected = entry;
  draw();
}

function draw() {
  const { conversations, session, entries, trial, selected } = view;
  const shown = trial ? [...entries, trial] : entries;
  const focused = ["conversations", "timeline"].map(part).find((list) => list.contains(document.activeElement));
  const pick = (chosen) => act((call) => open(call, chosen));
  part("conversations").replaceChildren(...conversationList(conversations, session, pick));
  part("timeline").replaceChildren(...timeline(shown, selected, select, entries.length >= DECISIONS));
  const isApart = selected?.trial && selected.decision.session !== session;
  part("decision").replaceChildren(...decisionView(selected, isApart ? [selected] : shown, select));
  part("timeline").querySelector("[aria-current=true]")?.parentElement.scrollIntoView({ block: "nearest" });
  focused?.querySelector("[aria-current=true]")?.focus();
  if (!session) return;
  const place = { tenant: part("tenant").value, session, decision: !selected?.trial && selected?.decision.id };
  history.replaceState(null, "", `#${new URLSearchParams(Object.entries(place).filter(([, value]) => value))}`);
}

function onSubmit(id, action) {
  part(id).addEventListener("submit", (event) => {
    event.preventDefault();
    act(action);
  });
}

function follow(call) {
  const place = new URLSearchParams(location.hash.slice(1));
  return load(call, place.get("session"), place.get("decision"));
}

function arrive() {
  part("tenant").value = new URLSearchParams(location.hash.slice(1)).get("tenant") ?? "";
  act(follow);
}

onSubmit("access", follow);
onSubmit("find", (call) => find(call, part("wanted").value.trim()));
onSubmit("try", (call) => attempt(call, part("message").value));
addEventListener("hashchange", arrive);
arrive();
