// A learner's own page. The token is the address's fragment, which a browser sends to no server.

import { useAction } from "../api.js";
import { Card } from "../parts.js";
import { html, render, useEffect, useState } from "../preact.js";

const OUTCOMES = ["correct", "partial", "incorrect", "refused"];
const FEELINGS = { tense: -0.7, okay: 0, settled: 0.7 };
const READING_MS = 800;
const MARKS = { confirmed: "confirmed", partial: "partly_confirmed", uncertain: "uncertain" };

const words = await (await fetch("learner/wording")).json();
const say = (name, values) => words[name].replace(/\{(\w+)\}/g, (_, key) => values[key]);

async function send(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  const response = await fetch(`learner/${path}?${new URLSearchParams(given)}`, {
    method: "POST",
    headers: { Authorization: `Bearer ${location.hash.slice(1)}` },
    signal: AbortSignal.timeout(20_000),
  });
  // Another tab has answered already, so show how things stand now.
  if (path !== "today" && [404, 409].includes(response.status)) return send("today");
  if (!response.ok) throw Object.assign(new Error(), { isBadLink: response.status === 401 });
  return response.json();
}

/** It grows with every task, fastest at first, and never shrinks. */
function Plant({ practised }) {
  const top = 92 - 80 * (1 - 1 / Math.sqrt(1 + practised / 6));
  const leaves = Math.ceil(Math.sqrt(Math.min(practised, 100)));
  const leaf = (_, at) => {
    const y = top + ((90 - top) * (at + 0.3)) / leaves;
    return html`<ellipse cx="58" cy=${y} rx="8" ry="3.5" transform="rotate(${at % 2 ? 205 : -25} 50 ${y})" />`;
  };
  return html`<svg viewBox="0 0 100 100" aria-hidden="true">
    <ellipse class="soil" cx="50" cy="95" rx="26" ry="5" />
    <rect x="48.5" y=${top} width="3" height=${95 - top} rx="1.5" />
    ${Array.from({ length: leaves }, leaf)}
    ${practised >= 25 && html`<circle class="flower" cx="50" cy=${top} r=${Math.min(Math.log2(practised), 10)} />`}
  </svg>`;
}

const Outcomes = ({ busy, pick }) => html`<div class="choices">
  ${OUTCOMES.map((outcome) => html`<button disabled=${busy} onClick=${() => pick(outcome)}>${words[outcome]}</button>`)}
</div>`;

const Feelings = ({ chosen, busy, pick }) => html`<div class="choices">
  ${Object.entries(FEELINGS).map(
    ([name, value]) => html`<button disabled=${busy} aria-pressed=${value === chosen} onClick=${() => pick(value === chosen ? undefined : value)}>${words[name]}</button>`,
  )}
</div>`;

function Task({ today: { decision, message, minutes }, act }) {
  const [emotion, setEmotion] = useState();
  const pick = (outcome) => act.run("respond", { decision, outcome, emotion });
  return html`<${Card} id="task" title=${decision ? words.today : words.no_task} note=${minutes && say("minutes", { minutes })}>
    <p id="message" dir="auto" role="status">${message}</p>
    ${decision
      ? html`<p class="quiet">${words.feeling}</p>
          <${Feelings} chosen=${emotion} pick=${setEmotion} />
          <p class="quiet">${words.how_it_went}</p>
          <${Outcomes} busy=${act.busy} pick=${pick} />`
      : html`<button disabled=${act.busy} onClick=${() => act.run("today")}>${words.check_again}</button>`}
  <//>`;
}

function LastAnswer({ today: { last_decision: decision, last_outcome: outcome, last_emotion: emotion }, act }) {
  const [isOpen, setOpen] = useState(false);
  const amend = (change) => act.run("respond", { decision, outcome, amend: true, ...change });
  return html`<div id="last" class="stack">
    <p class="row">
      <span class="quiet grows">${say("last_answer", { answer: words[outcome] })}</span>
      <button aria-expanded=${isOpen} onClick=${() => setOpen(!isOpen)}>${words.change}</button>
    </p>
    ${isOpen && html`
      <${Feelings} chosen=${emotion} busy=${act.busy} pick=${(emotion = 0) => amend({ emotion })} />
      <${Outcomes} busy=${act.busy} pick=${(outcome) => amend({ outcome })} />`}
  </div>`;
}

const Noticed = ({ pattern, act }) => html`<${Card} id="noticed" title=${words.noticed}>
  <p dir="auto">${pattern.text}</p>
  <div class="choices">${Object.entries(MARKS).map(
    ([mark, name]) => html`<button disabled=${act.busy} onClick=${() => act.run("mark", { pattern: pattern.id, mark })}>${words[name]}</button>`,
  )}</div>
<//>`;

const Garden = ({ plants }) => html`<${Card} id="garden" title=${words.garden} note=${words.garden_note}>
  <div class="garden">${plants.map(
    ({ name, practised, review_due }) => html`<figure>
      <${Plant} practised=${practised} />
      <figcaption>
        <b dir="auto">${name}</b><span class="quiet">${say("practised", { count: practised })}</span>
        ${review_due && html`<span class="badge">${words.review}</span>`}
      </figcaption>
    </figure>`,
  )}</div>
<//>`;

function Page() {
  const [today, setToday] = useState();
  const sending = useAction(async (path, query) => setToday(await send(path, query)));
  // What has only just appeared takes no tap, or the second half of a double tap would answer it unseen.
  const [seen, setSeen] = useState();
  const shown = JSON.stringify(today);
  useEffect(() => {
    const timer = setTimeout(() => setSeen(shown), READING_MS);
    return () => clearTimeout(timer);
  }, [shown]);
  const act = { ...sending, busy: sending.busy || seen !== shown };
  useEffect(() => {
    // A safety rule may have come into force while the page lay open.
    const refresh = () => document.hidden || act.run("today");
    act.run("today");
    document.addEventListener("visibilitychange", refresh);
    setInterval(refresh, 60_000);
  }, []);
  const isBadLink = act.error?.isBadLink;
  return html`<main class="page">
    <h1>${words.title}</h1>
    ${act.error && html`<p class="problem" role="alert">${isBadLink ? words.bad_link : words.failed}</p>`}
    ${today && !isBadLink && html`
      <${Task} key=${today.decision} today=${today} act=${act} />
      ${today.last_outcome && html`<${LastAnswer} key=${today.last_decision + today.last_outcome} today=${today} act=${act} />`}
      ${today.patterns.length > 0 && html`<${Noticed} pattern=${today.patterns[0]} act=${act} />`}
      <${Garden} plants=${today.garden} />`}
  </main>`;
}

document.title = words.title;
document.documentElement.lang = words.language;
addEventListener("hashchange", () => location.reload());
render(html`<${Page} />`, document.body);
