// The requests that no goal served, in groups that can be made into goals.

import { call, SLOW, useAction, useData } from "../api.js";
import { count } from "../format.js";
import { Empty, GoalForm, Loaded, Problem } from "../parts.js";
import { link } from "../place.js";
import { html, useState } from "../preact.js";

export const title = "Discover";
export const order = 30;
export const plugin = "goals";

const AT_FIRST = 6;

export default function Discover({ agent }) {
  const shown = (groups) =>
    groups.length
      ? groups.map((group) => html`<${Group} key=${group.requests[0]} group=${group} goals=${agent.goals} />`)
      : html`<${Empty}>No group of unserved requests was found.<//>`;
  return html`
    <div class="page">
      <p class="quiet">Requests that no goal served, the largest group first. Untick those that do not belong, and name a new goal or one that exists.</p>
      <${Loaded} of=${useData("discover", {}, SLOW)}>${shown}<//>
    </div>`;
}

function Group({ group, goals }) {
  const [dropped, setDropped] = useState([]);
  const [isWhole, setWhole] = useState(false);
  const [lessons, setLessons] = useState();
  const kept = group.requests.filter((id) => !dropped.includes(id));
  const add = useAction(async (name) => setLessons(await call("goals", { body: { name, requests: kept }, ...SLOW })));
  if (lessons) {
    const [{ goal, is_new_goal }] = lessons;
    return html`
      <p class="card group" role="status">
        <b>${goal}</b> has gained ${count(lessons.length, "example")}.${" "}
        ${is_new_goal && html`It is served once you <a href=${link({ view: "lessons" })}>export the lessons</a> and restart the agent.`}
      </p>`;
  }
  const toggle = (id) => setDropped(dropped.includes(id) ? dropped.filter((other) => other !== id) : [...dropped, id]);
  const request = (id, index) => html`
    <div class="row">
      <label class="grows" dir="auto"><input type="checkbox" checked=${!dropped.includes(id)} onChange=${() => toggle(id)} /> ${group.messages[index].slice(0, 400)}</label>
      <a class="quiet" href=${link({ decision: id })}>open</a>
    </div>`;
  return html`
    <section class="card stack group">
      <div class="title">
        <h2>${group.name}</h2>
        <span class="quiet">${count(group.size, "request")} from ${count(group.users, "user")}${group.nearest_goal && ` · nearest goal: ${group.nearest_goal}`}</span>
      </div>
      <div>${group.requests.slice(0, isWhole ? undefined : AT_FIRST).map(request)}</div>
      <div class="row">
        ${!isWhole && group.requests.length > AT_FIRST && html`<button onClick=${() => setWhole(true)}>Show all ${group.requests.length}</button>`}
        <${GoalForm} goals=${goals} label="The goal's name" initial=${group.name} action="Add ${count(kept.length, "example")}" submit=${add.run} disabled=${add.busy || !kept.length} />
      </div>
      <${Problem} error=${add.error} />
    </section>`;
}
