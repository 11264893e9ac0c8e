// A trial conversation with the agent, of which the live data holds nothing.

import { call, useAction } from "../api.js";
import { Decision } from "../conversation/decision.js";
import { Timeline } from "../conversation/timeline.js";
import { deferredShare } from "../format.js";
import { Empty, focused, Problem, reveal, Spinner, submitted, useKept } from "../parts.js";
import { html, useEffect, useRef, useState } from "../preact.js";

export const title = "Play";
export const order = 60;

const STARTING_SECONDS = 120; // the first move starts a copy of the agent

const newId = () => `trial-${crypto.getRandomValues(new Uint32Array(2)).join("")}`;
// The server has played the first `played` of the moves, and the rest wait their turn.
const fresh = (defer) => ({ id: newId(), defer, moves: [], played: 0, entries: [], titles: {}, left_out: [] });

export default function Play({ agent }) {
  const [trial, setTrial] = useKept(agent, "trial", fresh(agent.defer));
  const [picked, setPicked] = useState();
  const form = useRef();
  const waiting = trial.moves.slice(trial.played);
  const play = useAction(async ({ id, moves, defer }) => {
    const played = await call("trial", { body: { id, moves, defer }, seconds: STARTING_SECONDS });
    setTrial((now) => (now.id === id ? { ...now, ...played, played: moves.length } : now));
    setPicked();
  });
  const isStuck = Boolean(play.error) && waiting.length > 0;
  useEffect(() => void (waiting.length && !play.error && play.run(trial)), [trial, play.busy]);
  function change(next) {
    setTrial(next);
    form.current.elements.text.focus();
    if (play.error && next.moves.length) play.run(next);
  }
  // After a failure, a new move takes the place of those that got no answer. The server may have played them all the same.
  const move = (made) => change({ ...trial, ...(isStuck && { id: newId() }), moves: [...trial.moves.slice(0, isStuck ? trial.played : undefined), made] });
  const say = ({ text, reply }) => (move({ text, last_reply: reply || null }), form.current.reset());
  // In a trial the stock reply is what the agent really said, unless it deferred.
  const said = ({ decision, stock_reply }) => decision.policy.about !== "open" && stock_reply && { reply: stock_reply, tools: [] };
  const entries = trial.entries.map((entry) => ({ ...entry, report: entry.report ?? (said(entry) || null) }));
  const last = entries.at(-1);
  const selected = entries.find((entry) => entry.decision.id === picked) ?? last;
  const select = (entry) => setPicked(entry.decision.id);
  const choices = (!waiting.length && last?.decision.state.dialogue.question?.choices) || [];
  const worded = (option) => trial.titles[option] ?? option ?? (choices.length === 1 ? "No" : "None of these");
  const choice = (option) => html`<button onClick=${() => move({ option })}>${worded(option)}</button>`;
  return html`
    <section class="transcript" aria-label="Trial">
      <div class="about">
        <div class="row"><h2 class="grows">A trial</h2><button onClick=${() => change(fresh(trial.defer))}>Start again</button></div>
        <span class="quiet">You are a new user. Nothing reaches the live data, and no model or tool is called for the reply.</span>
        <label>
          <input type="checkbox" checked=${trial.defer} onChange=${() => change({ ...fresh(!trial.defer), moves: trial.moves })} /> Defer doubtful turns to a model
        </label>
        <span class="quiet">${deferredShare(entries)}</span>
        ${trial.left_out.length > 0 && html`<span class="bad">These plugins cannot take part: ${trial.left_out.join(", ")}.</span>`}
      </div>
      <${Timeline} entries=${entries} selected=${selected} select=${select} titles=${trial.titles}>
        ${waiting.map(({ text, option }) => html`<div class="turn waiting" ref=${reveal}><p class="said" dir="auto">${text ?? worded(option)}</p></div>`)}
        ${choices.length > 0 && html`<div id="menu" class="row">${[...choices, null].map(choice)}</div>`}
      <//>
      ${play.busy && html`<${Spinner} />`}
      <${Problem} error=${isStuck && play.error} retry=${() => play.run(trial)} />
      <form id="say" class="row" ref=${form} onSubmit=${submitted(say)}>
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
