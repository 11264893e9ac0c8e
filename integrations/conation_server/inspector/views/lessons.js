// What has been learned about goals, to approve, reject and export.

import { call, useAction, useData } from "../api.js";
import { goalName } from "../format.js";
import { Button, Download, Effect, Empty, Loaded, Problem } from "../parts.js";
import { link } from "../place.js";
import { html, useState } from "../preact.js";

export const title = "Lessons";
export const order = 50;
export const plugin = "goals";

const [PAGE, MOST] = [100, 1000];
const STATUSES = ["personal", "shared", "approved", "rejected"];

export default function Lessons({ place }) {
  const offset = Number(place.offset) || 0;
  const lessons = useData("lessons", { status: place.status, offset, limit: PAGE + 1 });
  const choice = (status) => html`<a href=${link({ view: "lessons", status })} aria-current=${status === place.status}>${status ?? "all"}</a>`;
  const shown = (found) =>
    found.length
      ? html`
          <${Rows} key=${link(place)} first=${found.slice(0, PAGE)} />
          ${found.length > PAGE && html`<a href=${link({ ...place, offset: offset + PAGE })}>Older</a>`}`
      : html`<${Empty}>There are no such lessons. They come from users' picks, from feedback and from your labels.<//>`;
  return html`
    <div class="page">
      <div class="row">
        <nav class="choices grows" aria-label="Status">${[undefined, ...STATUSES].map(choice)}</nav>
        <${Download} path="lessons/export">Export what is approved<//>
      </div>
      <${Loaded} of=${lessons}>${shown}<//>
    </div>`;
}

/** The rows keep their places, although a verdict makes a lesson the newest and may change what others do. */
function Rows({ first }) {
  const [changed, setChanged] = useState({});
  async function change(lesson) {
    const newest = await call("lessons", { query: { limit: MOST } });
    setChanged((before) => ({ ...before, ...Object.fromEntries([...newest, lesson].map((one) => [one.id, one])) }));
  }
  return html`<div class="card">${first.map((one) => html`<${Lesson} key=${one.id} lesson=${changed[one.id] ?? one} change=${change} />`)}</div>`;
}

function Lesson({ lesson, change }) {
  const { id, text, goal, user, status } = lesson;
  const judge = useAction(async (verdict) => change(await call(`lessons/${verdict}`, { body: { id } })));
  return html`
    <div class="lesson row">
      <div class="grows">
        <p dir="auto">${text}</p>
        <span class="badge tone-${goal ? "answer" : "handoff"}">${goalName(lesson)}</span>${" "}
        <span class="quiet" aria-live="polite"><a href=${link({ decision: id })}>${user}</a> · <b>${status}</b> · <${Effect} lesson=${lesson} /></span>
      </div>
      <${Button} off=${judge.busy || status === "approved"} onClick=${() => judge.run("approve")}>Approve<//>
      <${Button} off=${judge.busy || status === "rejected"} onClick=${() => judge.run("reject")}>Reject<//>
      <${Problem} error=${judge.error} />
    </div>`;
}
