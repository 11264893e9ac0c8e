// The requests that no goal served, in groups that can be made into goals.

import { call, SLOW, useAction, useData } from "../api.js";
import { count } from "../format.js";
import { Empty, focused, GoalForm, Loaded, Problem, useKept } from "../parts.js";
import { link } from "../place.js";
import { html, useState } from "../preact.js";

export const title = "Discover";
export const order = 30;
export const plugin = "goals";

const AT_FIRST = 6;

export default function Discover({ agent }) {
  const shown = (groups) =>
    groups.length
      ? groups.map((group) => html`<${Group} key=${group.requests[0]} group=${group} agent=${agent} />`)
      : html`<${Empty}>No group of unserved requests was found.<//>`;
  return html`
    <div class="page">
      <p class="quiet">Requests that no goal served, the largest group first. Untick those that do not belong, and name a new goal or one that exists.</p>
      <${Loaded} of=${useData("discover", {}, SLOW)}>${shown}<//>
    </div>`;
}

function Group({ group, agent }) {
  const { messages, requests } = group;
  // Wordings are kept, since the request that stands for one changes whenever it comes again.
  const [dropped, setDropped] = useKept(agent, "unticked", []);
  const [draft, setDraft] = useKept(agent, `group ${messages[0]}`, { name: group.name, answer: "", isWhole: false });
  const edit = (changes) => setDraft((before) => ({ ...before, ...changes }));
  const [lessons, setLessons] = useState();
  const shown = messages.slice(0, draft.isWhole ? undefined : AT_FIRST);
  const ticked = requests.filter((_, index) => index < shown.length && !dropped.includes(messages[index]));
  const isNew = !agent.goals.some((goal) => goal.toLowerCase() === draft.name.trim().toLowerCase());
  const answer = (isNew && draft.answer.trim()) || null;
  const add = useAction(async (name) => setLessons(await call("goals", { body: { name, answer, requests: ticked }, ...SLOW })));
  if (lessons) return html`<${Added} lessons=${lessons} answer=${answer} />`;

  const toggle = (text) => setDropped((all) => (all.includes(text) ? all.filter((other) => other !== text) : [...all, text]));
  const request = (text, index) => html`
    <div class="row">
      <label class="grows" dir="auto"><input type="checkbox" checked=${!dropped.includes(text)} onChange=${() => toggle(text)} /> ${text}</label>
      <a class="quiet" href=${link({ decision: requests[index] })}>open</a>
    </div>`;
  return html`
    <section class="card stack group">
      <div class="title">
        <h2>${group.name}</h2>
        <span class="quiet">${count(group.size, "request")} from ${count(group.users, "user")}${group.nearest_goal && ` · nearest goal: ${group.nearest_goal}`}</span>
      </div>
      <div>${shown.map(request)}</div>
      ${messages.length > AT_FIRST &&
      html`<div><button onClick=${() => edit({ isWhole: !draft.isWhole })}>${draft.isWhole ? "Show fewer" : `Show all ${messages.length}`}</button></div>`}
      <${GoalForm}
        goals=${agent.goals}
        label="The goal's name"
        value=${draft.name}
        onInput=${({ target }) => edit({ name: target.value })}
        action="Add ${count(ticked.length, "example")}"
        submit=${add.run}
        off=${add.busy || !ticked.length}
      >
        ${isNew &&
        html`<input class="answer" aria-label="Its answer" placeholder="What should the agent answer?" value=${draft.answer} onInput=${({ target }) => edit({ answer: target.value })} />`}
      <//>
      <${Problem} error=${add.error} />
    </section>`;
}

function Added({ lessons, answer }) {
  const [{ goal, is_new_goal }] = lessons;
  const obstacles = new Set(lessons.filter((one) => !one.is_in_force).map((one) => one.effect));
  return html`
    <div class="card stack group" role="status" tabindex="-1" ref=${focused}>
      <p><b>${goal}</b> has gained ${count(lessons.length, "example")}. <a href=${link({ view: "lessons" })}>See the lessons</a></p>
      ${[...obstacles].map((effect) => html`<p>${effect}</p>`)}
      ${is_new_goal && !answer && html`<p class="bad">It has no answer. Unless a model or your documents give one, add an answer or a tool under goals.items.</p>`}
    </div>`;
}
