// The stored conversation that the address names, beside one of its decisions.

import { call, useAction, useData } from "../api.js";
import { Card, Download, GoalForm, Loaded, Problem } from "../parts.js";
import { go, link } from "../place.js";
import { html, useState } from "../preact.js";
import { Decision } from "./decision.js";
import { Timeline } from "./timeline.js";

export function Transcript({ place, agent }) {
  // Another decision of the stretch that is on show needs no request.
  const [anchor, setAnchor] = useState(place.decision);
  const loading = useData("transcript", { session: place.session, decision: anchor });
  const isOnShow = loading.data?.entries.some((entry) => entry.decision.id === place.decision);
  if (anchor !== place.decision && !isOnShow) setAnchor(place.decision);
  const hasGoals = agent.goals.length > 0 && agent.plugins.includes("goals");
  const stretch = (decision, label) =>
    decision && html`<a href=${link({ ...place, decision })}>${label}</a>`;

  function shown({ session, user, entries, earlier, later }) {
    const named = entries.find((entry) => entry.decision.id === place.decision);
    const selected = named ?? entries.findLast((entry) => !entry.decision.idle) ?? entries.at(-1);
    const select = (entry) => go({ ...place, session, decision: entry.decision.id });
    return html`
      <section class="transcript" aria-label="Timeline">
        <div class="about">
          <h2 dir="auto">${user}</h2>
          <span class="quiet id">${session}</span>
          <div class="row">
            ${hasGoals && html`<${Download} path="case" query=${{ session }}>Save as a test case<//>`}
            ${stretch(earlier, "Earlier turns")} ${stretch(later, "Later turns")}
          </div>
        </div>
        <${Timeline} entries=${entries} selected=${selected} select=${select} />
      </section>
      <${Decision} entry=${selected} entries=${entries} select=${select}>
        ${hasGoals && selected.decision.request && html`<${Label} key=${selected.decision.id} decision=${selected.decision} goals=${agent.goals} />`}
      <//>`;
  }
  return html`<${Loaded} of=${loading}>${shown}<//>`;
}

function Label({ decision, goals }) {
  const [lesson, setLesson] = useState();
  const label = useAction(async (goal) => setLesson(await call("label", { body: { id: decision.id, goal } })));
  return html`
    <${Card} id="label" title="Teach the agent" note="Name the goal that this task's request meant">
      <div class="row">
        <${GoalForm} goals=${goals} label="The right goal" action="Label" submit=${label.run} disabled=${label.busy} />
        <button disabled=${label.busy} onClick=${() => label.run(null)}>Out of scope</button>
        ${lesson && html`<span class="good advice" role="status"><q dir="auto">${lesson.text}</q> now counts as ${lesson.goal ?? "out of scope"}.</span>`}
      </div>
      <${Problem} error=${label.error} />
    <//>`;
}
