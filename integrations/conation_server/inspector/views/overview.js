// Volume, outcomes and cost, over time and by goal. Each count leads to its conversations.

import { useData } from "../api.js";
import { number, percent, whole } from "../format.js";
import { MARKS, STILL_INDEXING } from "../marks.js";
import { Bar, Card, Empty, Figure, Loaded } from "../parts.js";
import { link } from "../place.js";
import { html } from "../preact.js";

export const title = "Overview";
export const order = 10;

const DAY = 86_400_000;
const PERIODS = { 7: "7 days", 30: "30 days", 365: "a year", all: "all time" };
const MOST_COLUMNS = 62;
const OUTCOMES = { answered: "Answered", deferred: "Deferred", wrong: "Wrong", asked: "Asked", handed_off: "Handed off", out_of_scope: "Out of scope" };

const isoDay = (moment) => new Date(moment).toISOString().slice(0, 10);
const sum = (values) => values.reduce((a, b) => a + b, 0);
const replies = (totals) => sum(Object.keys(OUTCOMES).map((name) => totals[name]));

export default function Overview({ place }) {
  const period = Object.hasOwn(PERIODS, place.period) ? place.period : "30";
  const since = period === "all" ? undefined : isoDay(Date.now() - (period - 1) * DAY);
  const choice = ([days, label]) => html`<a href=${link({ view: "overview", period: days })} aria-current=${days === period}>${label}</a>`;
  return html`
    <div class="page">
      <nav class="choices" aria-label="Period">${Object.entries(PERIODS).map(choice)}</nav>
      <${Loaded} of=${useData("overview", { since })}>${(seen) => html`<${Report} seen=${seen} since=${since} />`}<//>
    </div>`;
}

function Report({ seen, since }) {
  const { total } = seen;
  if (!replies(total)) return html`<${Empty}>${seen.is_current ? "There were no conversations in this period." : STILL_INDEXING}<//>`;
  const spans = inSpans(seen.days, since);
  const marked = ([mark, amount]) => html`
    <tr>
      <th scope="row"><a href=${link({ mark, since })}>${MARKS[mark]}</a></th>
      <td class="wide"><${Bar} share=${amount / seen.conversations} /></td>
      <td class="figure">${whole(amount)}</td>
    </tr>`;
  return html`
    ${!seen.is_current && html`<p class="quiet">${STILL_INDEXING}</p>`}
    <div class="columns">
      <${Figure} label="Conversations" value=${whole(seen.conversations)} note="with ${whole(replies(total))} replies" />
      <${Figure} label="Answered" value=${percent(total.answered / replies(total))} note="of replies, with no negative feedback" />
      ${total.deferred > 0 && html`<${Figure} label="Deferred" value=${percent(total.deferred / replies(total))} note="of replies were left to the model" />`}
      <${Savings} since=${since} />
      <${Figure} label="Wrong answers" value=${whole(total.wrong)} note="answers that got negative feedback" />
      <${Figure} label="Cost of a reply" value=${number(total.cost / replies(total))} note="of wrong answers, questions and hand-offs, in the units of costs" />
    </div>
    <div class="halves">
      <div class="stack">
        <${Card} title="Replies" note="by how they turned out; days are in UTC"><${Columns} spans=${spans} series=${OUTCOMES} /><//>
        <${Card} title="Cost"><${Columns} spans=${spans} series=${{ cost: "Cost" }} /><//>
      </div>
      <${Card} id="marks" title="Conversations, by what happened">
        <table class="ruled"><tbody>${Object.entries(seen.marks).map(marked)}</tbody></table>
      <//>
    </div>
    <${Goals} goals=${seen.goals} since=${since} />`;
}

/** What routines have spared the model, if any have run. */
function Savings({ since }) {
  const { data } = useData("procedures/savings", { since });
  if (!data?.look_ups) return null;
  const note = `by ${whole(data.look_ups)} early look-ups, of which ${percent(data.unused / data.look_ups)} went unused`;
  return html`<${Figure} label="Model calls saved" value=${whole(data.model_calls)} note=${note} />`;
}

/** The days in runs of equal length, few enough to draw, with the quiet ones too. */
function inSpans(days, since) {
  const first = Date.parse(since ?? days[0].day);
  const length = Math.floor((Math.max(Date.now(), Date.parse(days.at(-1).day)) - first) / DAY) + 1;
  const step = Math.ceil(length / MOST_COLUMNS);
  return Array.from({ length: Math.ceil(length / step) }, (_, index) => {
    const [from, to] = [index * step, (index + 1) * step - 1].map((offset) => isoDay(first + offset * DAY));
    const within = days.filter(({ day }) => from <= day && day <= to);
    return { since: from, until: to, total: (name) => sum(within.map((day) => day[name])) };
  });
}

function Columns({ spans, series }) {
  const names = Object.keys(series);
  const highest = Math.max(...spans.map((span) => sum(names.map(span.total))));
  const column = ({ since, until, total }) => html`
    <a href=${link({ since, until })} tabindex="-1" title="${since}: ${names.map((name) => `${series[name]} ${whole(total(name))}`).join(", ")}">
      ${names.map((name) => html`<i class=${name} style=${{ height: `${(100 * total(name)) / (highest || 1)}%` }} />`)}
    </a>`;
  return html`
    <span class="quiet">${whole(highest)}</span>
    <div class="chart">${spans.map(column)}</div>
    <div class="axis quiet"><span>${spans[0].since}</span><span>${spans.at(-1).until}</span></div>
    ${names.length > 1 && html`<div class="legend">${names.map((name) => html`<span><i class="key ${name}" />${series[name]}</span>`)}</div>`}`;
}

function Goals({ goals, since }) {
  const row = (one) => html`
    <tr>
      <th scope="row">${one.goal ? html`<a href=${link({ goal: one.goal, since })}>${one.goal}</a>` : html`<em>no goal</em>`}</th>
      <td class="figure"><b>${whole(one.cost)}</b></td>
      ${Object.keys(OUTCOMES).map((name) => html`<td class="figure">${whole(one[name])}</td>`)}
    </tr>`;
  return html`
    <${Card} id="goals" title="By goal" note="the costliest first">
      <table class="ruled">
        <thead><tr><th>Goal</th>${["Cost", ...Object.values(OUTCOMES)].map((label) => html`<th class="figure">${label}</th>`)}</tr></thead>
        <tbody>${goals.map(row)}</tbody>
      </table>
    <//>`;
}
