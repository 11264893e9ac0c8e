// Finding conversations, and reading one.

import { useData } from "../api.js";
import { Transcript } from "../conversation/transcript.js";
import { count, time } from "../format.js";
import { MARKS, STILL_INDEXING } from "../marks.js";
import { Empty, Loaded, Options, submitted } from "../parts.js";
import { go, link } from "../place.js";
import { html, useLayoutEffect, useRef } from "../preact.js";

export const title = "Conversations";
export const order = 20;

const PAGE = 50;

export default function Conversations({ place, agent }) {
  const { search, mark, goal, since, until, before } = place;
  const filters = { search, mark, goal, since, until };
  const list = useData("sessions", { ...filters, before, last: PAGE + 1 });
  const counted = useData("sessions/count", filters);
  const isReading = Boolean(place.session || place.decision);
  const find = (wanted) => (go(wanted), list.reload(), counted.reload());
  return html`
    <${Filters} filters=${filters} goals=${agent.goals} find=${find} />
    <section id="found" aria-label="Conversations" onKeyDown=${followArrows}>
      <p id="count" class="quiet">${counted.data && describe(counted.data)}</p>
      <${Loaded} of=${list}>${(found) => html`<${List} found=${found} filters=${filters} place=${place} />`}<//>
    </section>
    ${isReading
      ? html`
          <a id="to-list" href=${link({ ...filters, before })}>← Conversations</a>
          <${Transcript} key=${place.session} place=${place} agent=${agent} />`
      : html`<p id="unpicked" class="empty">Pick a conversation to see why the agent did what it did.</p>`}`;
}

const describe = (found) =>
  `${found.is_capped ? "Over " : ""}${count(found.count, "conversation")}. ${found.is_current ? "" : STILL_INDEXING}`;

function Filters({ filters, goals, find }) {
  const form = useRef();
  useLayoutEffect(() => form.current.reset(), [link(filters)]); // a new form would lose the focus
  return html`
    <form id="filters" class="row" role="search" ref=${form} onSubmit=${submitted(find)}>
      <input class="grows" name="search" type="search" maxlength="256" aria-label="Search" placeholder="Part of an id, or words of a message" defaultValue=${filters.search} />
      <select name="mark" aria-label="What happened"><${Options} any="any outcome" names=${MARKS} chosen=${filters.mark} /></select>
      <select name="goal" aria-label="Goal"><${Options} any="any goal" names=${goals} chosen=${filters.goal} /></select>
      <label class="quiet">From <input name="since" type="date" defaultValue=${filters.since} /></label>
      <label class="quiet">to <input name="until" type="date" defaultValue=${filters.until} /></label>
      <button class="primary">Find</button>
    </form>`;
}

function List({ found, filters, place }) {
  if (!found.length) return html`<${Empty}>No conversations were found.<//>`;
  const page = found.slice(0, PAGE);
  // The list is one stop for the Tab key, and the arrows move within it.
  const stop = page.find((one) => one.session === place.session) ?? page[0];
  const row = (one) => html`
    <a
      class="conversation"
      key=${one.session}
      href=${link({ ...filters, before: place.before, session: one.session, decision: one.decision })}
      aria-current=${one.session === place.session}
      tabindex=${one === stop ? 0 : -1}
    >
      <span class="line"><b dir="auto">${one.user}</b><span class="quiet">${time(one.updated_at)}</span></span>
      <span class="line"><span class="quiet">${one.session}</span><span class="quiet">${count(one.turns, "turn")}</span></span>
      <span class="opening" dir="auto">${one.opening}</span>
      <span class="row">
        ${one.goals.slice(0, 3).map((goal) => html`<span class="badge">${goal}</span>`)}
        ${one.marks.filter((mark) => mark !== "handoff").map((mark) => html`<span class="badge mark ${mark}">${MARKS[mark]}</span>`)}
      </span>
    </a>`;
  return html`
    ${page[1]?.decision && html`<p id="ambiguous" class="quiet">Several decisions have that in their id. Give all of the id, or its end.</p>`}
    ${page.map(row)}
    <div class="row pages">
      ${place.before && html`<a href=${link(filters)}>Newest</a>`}
      ${found.length > PAGE && html`<a href=${link({ ...filters, before: page.at(-1).sequence })}>Older</a>`}
    </div>`;
}

function followArrows(event) {
  const next = { ArrowDown: event.target.nextElementSibling, ArrowUp: event.target.previousElementSibling }[event.key];
  if (!next?.matches(".conversation")) return;
  event.preventDefault();
  next.focus();
  next.click();
}
