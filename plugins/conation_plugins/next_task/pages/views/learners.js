// The cohort with its roster, and what a supervisor sees and sets for one learner.

import { call, storedKey, useAction, useData } from "../api.js";
import { count, percent, spoken, time, whole } from "../format.js";
import { Age, useLive } from "../live.js";
import { Card, download, Empty, Figure, Loaded, Problem, submitted } from "../parts.js";
import { currentPlace, link, parameters } from "../place.js";
import { html, useRef, useState } from "../preact.js";

export const title = "Learners";
export const order = 70;
export const plugin = "next_task";

const URGENT = ["stopped", "crisis"];
const OUTCOMES = { correct: "right", partial: "partly right", incorrect: "wrong", refused: "skipped" };
const STATUSES = { rest: "Rest", nothing_admissible: "No suitable task", crisis_protocol: "Crisis protocol" };

const Table = ({ headings, rows }) => html`<div class="scrolls"><table class="ruled stacks">
  <thead><tr>${headings.map((heading) => html`<th>${heading}</th>`)}</tr></thead>
  <tbody>${rows.map((cells) => html`<tr>${cells.map((cell, column) => html`<td dir="auto" data-heading=${headings[column]}>${cell && html`<div>${cell}</div>`}</td>`)}</tr>`)}</tbody>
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
  const roster = useLive("tasks/roster", { everyone: "true" }, { seconds: 60 });
  const headings = ["Learner", "Concerns", "Readiness", "Answers", "Reviews due", "Last practised"];
  return html`<${Loaded} of=${roster}>${({ summary, total, at_risk, learners }) => {
    const [needy, others] = [learners.slice(0, at_risk), learners.slice(at_risk)];
    return html`
      <div class="row"><h2 id="summary" class="grows">${summary}</h2><${Age} of=${roster} /></div>
      <div class="columns"><${Figure} value=${whole(total)} label="Learners" /><${Figure} value=${whole(at_risk)} label="At risk" /></div>
      <${Card} id="roster" title="At risk" note="The gravest first">
        ${needy.length ? html`<${Table} headings=${headings} rows=${needy.map(rosterRow)} />` : html`<${Empty}>Nobody is at risk.<//>`}
      <//>
      ${others.length > 0 && html`<${Card} id="others" title="Everyone else"><${Table} headings=${headings} rows=${others.map(rosterRow)} /><//>`}`;
  }}<//>`;
}

/** A link cannot carry a key, so with one the report is fetched and saved. */
function Report({ user }) {
  const href = `v1/tasks/report?${parameters({ user, tenant: currentPlace().tenant })}`;
  const save = useAction(async () => {
    const response = await fetch(href, { headers: { Authorization: `Bearer ${storedKey()}` } });
    if (!response.ok) throw new Error((await response.json()).message);
    download(`${user}.html`, await response.text());
  });
  const onClick = (event) => storedKey() && (event.preventDefault(), save.run());
  return html`<a href=${href} target="_blank" onClick=${onClick}>Full report</a><${Problem} error=${save.error} />`;
}

function Controls({ progress: { learner: user, flags, difficulty_cap, assigned, vetoed, blocked }, knownFlags, reload }) {
  const name = useRef();
  const [address, setAddress] = useState();
  const [containing, setContaining] = useState("");
  const tasks = useData("tasks/library", { containing }).data ?? [];
  const change = useAction(async (fields, form) => {
    // Raising a flag waits for nothing. Any other change needs a name.
    if (!fields.flags && !name.current.reportValidity()) return;
    const [flag] = fields.clear_flags ?? [];
    if (flag && !confirm(`Clear the flag “${spoken(flag)}” for ${user}?`)) return;
    await call("tasks/profile", { body: { user, by: name.current.value.trim() || null, ...fields } });
    form?.reset();
    setContaining("");
    reload();
  });
  const invite = useAction(async () => {
    const { path } = await call("tasks/token", { body: { user } });
    setAddress(new URL(`.${path}`, location.href).href);
  });
  const assignment = (task) =>
    Object.hasOwn(blocked, task) ? html`<span class="bad">Assigned, but blocked: ${task}, since ${blocked[task]}</span>` : `Assigned: ${task}`;
  const standing = [
    ...flags.map((flag) => [`Flag: ${spoken(flag)}`, { clear_flags: [flag] }]),
    ...(difficulty_cap === null ? [] : [[`Cap: level ${difficulty_cap}`, { clear_cap: true }]]),
    ...assigned.map((task) => [assignment(task), { clear_assignments: [task] }]),
    ...vetoed.map((task) => [`Vetoed: ${task}`, { clear_vetoes: [task] }]),
  ];
  const taskField = { list: "tasks", onInput: (event) => setContaining(event.target.value) };
  const field = (label, action, input, fields) => html`
    <form class="row" onSubmit=${submitted(({ value }, form) => change.run(fields(value.trim()), form))}>
      <input class="grows" name="value" autocomplete="off" required aria-label=${label} placeholder=${label} ...${input} />
      <button disabled=${change.busy}>${action}</button>
    </form>`;
  return html`<${Card} id="controls" title="Supervision" note="Each change goes on the record"><div class="stack">
    <input ref=${name} aria-label="Your name" placeholder="Your name, for the record" required pattern=".*\\S.*" />
    ${standing.map(([text, fields]) => html`<p class="row standing"><span class="grows" dir="auto">${text}</span><button onClick=${() => change.run(fields)}>Clear</button></p>`)}
    ${field("Safety flag", "Raise", { list: "flags" }, (flag) => ({ flags: [flag] }))}
    ${field("Highest level", "Cap", { type: "number", step: "any" }, (level) => ({ difficulty_cap: Number(level) }))}
    ${field("Task to give next", "Assign", taskField, (task) => ({ assign: [task] }))}
    ${field("Task never to give", "Veto", taskField, (task) => ({ veto: [task] }))}
    <datalist id="flags">${knownFlags.map((flag) => html`<option value=${spoken(flag)} />`)}</datalist>
    <datalist id="tasks">${tasks.map(({ id, script }) => html`<option value=${id}>${script}</option>`)}</datalist>
    <p class="row">
      <button onClick=${() => invite.run()}>Make a link to their page</button>
      ${address && html`<input class="grows" readonly aria-label="Their link" value=${address} onFocus=${(event) => event.target.select()} />`}
      <span class="quiet">A new link ends their last one.</span>
    </p>
    <${Problem} error=${change.error ?? invite.error} />
  </div><//>`;
}

function Learner({ user }) {
  const summary = useLive("tasks/summary", { user });
  return html`<a href=${link({ view: "learners" })}>All learners</a>
    <${Loaded} of=${summary}>${({ overview, concerns, progress, decisions, known_flags, levels: scale }) => {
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
        OUTCOMES[outcome],
      ]);
      return html`<div class="row"><h2 class="grows" dir="auto">${user}</h2><${Age} of=${summary} /><${Report} user=${user} /></div>
        <p id="overview" class=${concerns.length ? "bad" : ""}>${overview}</p>
        <${Controls} progress=${progress} knownFlags=${known_flags} reload=${summary.reload} />
        <${Card} id="levels" title="Levels" note=${`From ${scale[0]} to ${scale.at(-1)}. A task at their level goes right half the time.`}>
          <${Table} headings=${["Skill", "Level", "Share of the goal", "Practice", "Review"]} rows=${levels} />
        <//>
        <${Card} id="latest" title="Latest tasks">
          <${Table} headings=${["When", "Task", "Readiness", "Chance of success", "Outcome"]} rows=${latest} />
        <//>`;
    }}<//>`;
}

export default function Learners({ place: { learner } }) {
  return html`<div class="page">${learner ? html`<${Learner} key=${learner} user=${learner} />` : html`<${Cohort} />`}</div>`;
}
