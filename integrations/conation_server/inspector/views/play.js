// A trial conversation with the agent, of which the live data holds nothing.

import { call, useAction } from "../api.js";
import { Decision } from "../conversation/decision.js";
import { Timeline } from "../conversation/timeline.js";
import { Empty, focused, Problem, Spinner, submitted } from "../parts.js";
import { html, useRef, useState } from "../preact.js";

export const title = "Play";
export const order = 60;

const STARTING_SECONDS = 120; // the first move starts a copy of the agent
const kept = new WeakMap(); // by agent, so that a trial outlasts a visit to another view, but not a change of key

const fresh = () => ({ id: `trial-${crypto.getRandomValues(new Uint32Array(2)).join("")}`, moves: [], entries: [], left_out: [] });

export default function Play({ agent }) {
  const [trial, setTrial] = useState(() => kept.get(agent) ?? fresh());
  const [picked, setPicked] = useState();
  const form = useRef();
  const keep = (next) => {
    kept.set(agent, next);
    setTrial(next);
    setPicked();
    form.current?.reset();
    form.current?.elements.text.focus();
  };
  const move = useAction(async (made) => {
    const { id } = trial;
    const moves = [...trial.moves, made];
    keep({ id, moves, ...(await call("trial", { body: { id, moves }, seconds: STARTING_SECONDS })) });
  });
  // In a trial the stock reply is what the agent really said.
  const entries = trial.entries.map((entry) => ({ ...entry, report: entry.report ?? (entry.stock_reply && { reply: entry.stock_reply, tools: [] }) }));
  const last = entries.at(-1);
  const selected = entries.find((entry) => entry.decision.id === picked) ?? last;
  const select = (entry) => setPicked(entry.decision.id);
  const choices = last?.decision.state.dialogue.question?.choices ?? [];
  const choice = (option) => html`<button disabled=${move.busy} onClick=${() => move.run({ option })}>${option ?? "None of these"}</button>`;
  return html`
    <section class="transcript" aria-label="Trial">
      <div class="about">
        <div class="row"><h2 class="grows">A trial</h2><button disabled=${move.busy} onClick=${() => keep(fresh())}>Start again</button></div>
        <span class="quiet">You are a new user. Nothing reaches the live data, and no model or tool is called for the reply.</span>
        ${trial.left_out.length > 0 && html`<span class="bad">These plugins cannot take part: ${trial.left_out.join(", ")}.</span>`}
      </div>
      <${Timeline} entries=${entries} selected=${selected} select=${select}>
        ${choices.length > 0 && html`<div id="menu" class="row">${[...choices, null].map(choice)}</div>`}
      <//>
      ${move.busy && html`<${Spinner} />`}
      <${Problem} error=${move.error} />
      <form id="say" class="row" ref=${form} onSubmit=${submitted(({ text, reply }) => move.run({ text, last_reply: reply || null }))}>
        ${last?.decision.policy.action === "answer" &&
        html`<input name="reply" aria-label="The model's reply" placeholder="Your model's reply (optional)" autocomplete="off" />`}
        <input class="grows" name="text" aria-label="Message" placeholder="Your message" autocomplete="off" required ref=${focused} />
        <button class="primary">Send</button>
      </form>
    </section>
    ${selected
      ? html`<${Decision} entry=${selected} entries=${entries} select=${select} />`
      : html`<${Empty}>Send a message to see what the agent does, and why.<//>`}`;
}
