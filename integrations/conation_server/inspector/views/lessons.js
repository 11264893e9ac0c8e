// What has been learned about goals, to approve, reject and export.

import { call, useAction, useData } from "../api.js";
import { Download, Empty, Loaded, Problem } from "../parts.js";
import { link } from "../place.js";
import { html, useState } from "../preact.js";

export const title = "Lessons";
export const order = 50;
export const plugin = "goals";

const PAGE = 100;
const STATUSES = {
  personal: "counts for its user alone",
  shared: "counts for everyone",
  approved: "counts as your own example",
  rejected: "does not count",
};

export default function Lessons({ place }) {
  const offset = Number(place.offset) || 0;
  const lessons = useData("lessons", { status: place.status, offset, limit: PAGE + 1 });
  const choice = (status) => html`<a href=${link({ view: "lessons", status })} aria-current=${status === place.status}>${status ?? "all"}</a>`;
  const shown = (found) =>
    found.length
      ? html`
          <div class="card">${found.slice(0, PAGE).map((lesson) => html`<${Lesson} key=${lesson.id} first=${lesson} />`)}</div>
          ${found.length > PAGE && html`<a href=${link({ ...place, offset: offset + PAGE })}>Older</a>`}`
      : html`<${Empty}>There are no such lessons. They come from users' picks, from feedback and from your labels.<//>`;
  return html`
    <div class="page">
      <div class="row">
        <nav class="choices grows" aria-label="Status">${[undefined, ...Object.keys(STATUSES)].map(choice)}</nav>
        <${Download} path="lessons/export">Export what is approved<//>
      </div>
      <${Loaded} of=${lessons}>${shown}<//>
    </div>`;
}

function Lesson({ first }) {
  const [{ id, text, goal, user, status, is_new_goal }, setLesson] = useState(first);
  const judge = useAction(async (verdict) => setLesson(await call(`lessons/${verdict}`, { body: { id } })));
  return html`
    <div class="lesson row">
      <div class="grows">
        <p dir="auto">${text}</p>
        <span class="badge tone-${goal ? "answer" : "handoff"}">${goal ?? "out of scope"}</span>${" "}
        <span class="quiet">
          <b>${status}</b>: ${is_new_goal && status === "approved" ? "a new goal, which waits for the export" : STATUSES[status]} ·${" "}
          <a href=${link({ decision: id })}>${user}</a>
        </span>
      </div>
      <button disabled=${judge.busy || status === "approved"} onClick=${() => judge.run("approve")}>Approve</button>
      <button disabled=${judge.busy || status === "rejected"} onClick=${() => judge.run("reject")}>Reject</button>
      <${Problem} error=${judge.error} />
    </div>`;
}
