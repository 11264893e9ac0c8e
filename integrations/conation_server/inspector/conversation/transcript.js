// The stored conversation that the address names, beside one of its decisions.

import { call, useAction, useData } from "../api.js";
import { deferredShare, goalName } from "../format.js";
import { Button, Card, Download, Effect, GoalForm, Loaded, Problem } from "../parts.js";
import { go, link } from "../place.js";
import { html, useState } from "../preact.js";
import { Decision } from "./decision.js";
import { Timeline } from "./timeline.js";

const HOW = { personal: "Learned as", shared: "Learned as", approved: "Labelled as", rejected: "Rejected as" };

export function Transcript({ place, agent }) {
  // Another decision of the stretch that is on show needs no request.
  const [anchor, setAnchor] = useState(place.decision);
  const loading = useData("transcript", { session: place.session, decision: anchor });
  const isOnShow = loading.data?.entries.some((entry) => entry.decision.id === place.decision);
  if (anchor !== place.decision && !isOnShow) setAnchor(place.decision);
  const hasGoals = agent.goals.length > 0 && agent.plugins.includes("goals");
  const labels = useData(hasGoals && "labels", { session: place.session, decision: anchor });
  const stretch = (decision, label) =>
    decision && html`<a href=${link({ ...place, decision })}>${label}</a>`;

  function shown({ session, user, entries, earlier, later }) {
    const named = entries.find((entry) => entry.decision.id === place.decision);
    const selected = named ?? entries.findLast((entry) => !entry.decision.idle) ?? entries.at(-1);
    const message = labels.data?.find((one) => one.decisions.includes(selected.decision.id));
    const select = (entry) => go({ ...place, session, decision: entry.decision.id });
    return html`
      <section class="transcript" aria-label="Timeline">
        <div class="about">
          <h2 dir="auto">${user}</h2>
          <span class="quiet id">${session}</span>
          <span class="quiet">${deferredShare(entries)}</span>
          <div class="row">
            ${hasGoals && html`<${Download} path="case" query=${{ session }}>Save as a test case<//>`}
            ${stretch(earlier, "Earlier turns")} ${stretch(later, "Later turns")}
          </div>
        </div>
        <${Timeline} entries=${entries} selected=${selected} select=${select} messages=${labels.data} />
      </section>
      <${Decision} entry=${selected} entries=${entries} select=${select}>
        ${message && html`<${Label} key=${message.id} message=${message} goals=${agent.goals} labels=${labels} />`}
        <${Problem} error=${labels.error} retry=${labels.reload} />
      <//>`;
  }
  return html`<${Loaded} of=${loading}>${shown}<//>`;
}

function Label({ message: { id, text, lesson }, goals, labels }) {
  const change = useAction(async (path, body) => (await call(path, { body: { id, ...body } }), labels.reload()));
  const label = (goal) => change.run("label", { goal });
  const isBusy = change.busy || labels.busy;
  const canUndo = lesson?.id === id && ["approved", "rejected"].includes(lesson.status);
  const how = lesson && (lesson.id === id ? HOW[lesson.status] : "The same words are labelled elsewhere as");
  return html`
    <${Card} id="label" title="Teach the agent" note="Name the goal that this message meant">
      <div class="row">
        <blockquote class="advice"><p dir="auto">${text}</p></blockquote>
        <${GoalForm} goals=${goals} label="The right goal" action="Label" submit=${label} off=${isBusy} />
        <${Button} off=${isBusy} onClick=${() => label(null)}>Out of scope<//>
        <${Button} off=${isBusy || !canUndo} onClick=${() => change.run("lessons/undo")}>Undo<//>
        <p class="advice" role="status">${lesson && html`${how} <b>${goalName(lesson)}</b>. <${Effect} lesson=${lesson} />`}</p>
      </div>
      <${Problem} error=${change.error} />
    <//>`;
}
