// The cohort with its roster, and what a supervisor sees and sets for one learner.

import { call, useAction, useData } from "../api.js";
import { count, percent, spoken, time, whole } from "../format.js";
import { Card, Empty, Figure, Loaded, Problem, submitted } from "../parts.js";
import { link } from "../place.js";
import { html, useState } from "../preact.js";

export const title = "Learners";
export const order = 70;
export const plugin = "next_task";

const URGENT = ["stopped", "crisis"];
const STATUSES = { rest: "Rest", nothing_admissible: "No suitable task", crisis_protocol: "Crisis protocol" };

const Table = ({ headings, rows }) => html`<div class="scrolls"><table class="ruled stacks">
  <thead><tr>${headings.map((heading) => html`<th>${heading}</th>`)}</tr></thead>
  <tbody>${rows.map((cells) => html`<tr>${cells.map((cell, column) => html`<td dir="auto" data-heading=${headings[column]}>${cell}</td>`)}</tr>`)}</tbody>
</table></div>`;

const rosterRow = ({ learner, concerns, readiness, answers, reviews_due, last_seen }) => [
  html`<a href=${link({ view: "learners", learner })}>${learner}</a>`,
  concerns.map(({ kind, text }) => html`<div class=${URGENT.includes(kind) ? "bad" : ""}>${text}</div>`),
  percent(readiness),
  whole(answers),
  reviews_due.map(spoken).join(", "),
  last_seen ? time(last_seen) : "Not yet",
];

function Cohort() {
  const roster = useData("tasks/roster", { everyone: "true" }, { seconds: 60 });
  const headings = ["Learner", "Concerns", "Readiness", "Answers", "Reviews due", "Last seen"];
  return html`<${Loaded} of=${roster}>${({ summary, total, at_risk, learners }) => {
    const [needy, others] = [learners.slice(0, at_risk), learners.slice(at_risk)];
    return html`
      <div class="row"><h2 id="summary" class="grows">${summary}</h2><button onClick=${roster.reload}>Refresh</button></div>
      <div class="columns"><${Figure} value=${whole(total)} label="Learners" /><${Figure} value=${whole(at_risk)} label="At risk" /></div>
      <${Card} id="roster" title="At risk" note="The gravest first">
        ${needy.length ? html`<${Table} headings=${headings} rows=${needy.map(rosterRow)} />` : html`<${Empty}>Nobody is at risk.<//>`}
      <//>
      ${others.length > 0 && html`<${Card} id="others" title="Everyone else"><${Table} headings=${headings} rows=${others.map(rosterRow)} /><//>`}`;
  }}<//>`;
}

function Controls({ progress: { learner: user, flags, difficulty_cap, assigned, vetoed }, reload }) {
  const [by, setBy] = useState("");
  const [address, setAddress] = useState();
  const change = useAction(async (fields, form) => {
    await call("tasks/profile", { body: { user, by: by.trim() || "inspector", ...fields } });
    form?.reset();
    reload();
  });
  const invite = useAction(async () => {
    const { path } = await call("tasks/token", { body: { user } });
    setAddress(new URL(`.${path}`, location.href).href);
  });
  const clearFlag = (flag) => confirm(`Clear the flag “${spoken(flag)}” for ${user}?`) && change.run({ clear_flags: [flag] });
  const standing = [
    ...flags.map((flag) => [`Flag: ${spoken(flag)}`, () => clearFlag(flag)]),
    ...(difficulty_cap === null ? [] : [[`Cap: level ${difficulty_cap}`, () => change.run({ clear_cap: true })]]),
    ...assigned.map((task) => [`Assigned: ${task}`, () => change.run({ clear_assignments: [task] })]),
    ...vetoed.map((task) => [`Vetoed: ${task}`, () => change.run({ clear_vetoes: [task] })]),
  ];
  const field = (label, action, type, fields) => html`
    <form class="row" onSubmit=${submitted(({ value }, form) => change.run(fields(value.trim()), form))}>
      <input class="grows" name="value" type=${type} step="any" required aria-label=${label} placeholder=${label} />
      <button disabled=${change.busy}>${action}</button>
    </form>`;
  return html`<${Card} id="controls" title="Supervision" note="Each change goes on the record"><div class="stack">
    <input aria-label="Your name" placeholder="Your name, for the record" value=${by} onInput=${(event) => setBy(event.target.value)} />
    ${standing.map(([text, clear]) => html`<p class="row standing"><span class="grows" dir="auto">${text}</span><button onClick=${clear}>Clear</button></p>`)}
    ${field("Highest level", "Cap", "number", (level) => ({ difficulty_cap: Number(level) }))}
    ${field("Task to give next", "Assign", "text", (task) => ({ assign: [task] }))}
    ${field("Task never to give", "Veto", "text", (task) => ({ veto: [task] }))}
    <p class="row">
      <button onClick=${() => invite.run()}>Make a link to their page</button>
      ${address && html`<input class="grows" readonly aria-label="Their link" value=${address} onFocus=${(event) => event.target.select()} />`}
      <span class="quiet">A new link ends their last one.</span>
    </p>
    <${Problem} error=${change.error ?? invite.error} />
  </div><//>`;
}

function Learner({ user }) {
  const summary = useData("tasks/summary", { user });
  return html`<a href=${link({ view: "learners" })}>All learners</a>
    <${Loaded} of=${summary}>${({ overview, progress, decisions }) => {
      const axes = Object.entries(progress.axes).filter(([, axis]) => axis.attempts || axis.goal_weight);
      const goal = axes.reduce((sum, [, axis]) => sum + axis.goal_weight, 0);
      const levels = axes.map(([name, { level, spread, attempts, goal_weight, review_due }]) => [
        spoken(name),
        `${level.toFixed(1)}, give or take ${spread.toFixed(1)}`,
        percent(goal_weight / goal),
        count(attempts, "answer"),
        review_due ? "Due" : "",
      ]);
      const latest = decisions.slice(-30).reverse().map(({ at, task, status, score, conditions, outcome }) => [
        time(at),
        task?.id ?? STATUSES[status],
        percent(conditions.precision),
        score && percent(score.p_correct),
        outcome,
      ]);
      return html`<h2 dir="auto">${user}</h2>
        <p id="overview">${overview}</p>
        <${Controls} progress=${progress} reload=${summary.reload} />
        <${Card} id="levels" title="Levels"><${Table} headings=${["Axis", "Level", "Share of the goal", "Practice", "Review"]} rows=${levels} /><//>
        <${Card} id="latest" title="Latest decisions">
          <${Table} headings=${["When", "Task", "Readiness", "Chance of success", "Outcome"]} rows=${latest} />
        <//>`;
    }}<//>`;
}

export default function Learners({ place: { learner } }) {
  return html`<div class="page">${learner ? html`<${Learner} key=${learner} user=${learner} />` : html`<${Cohort} />`}</div>`;
}
