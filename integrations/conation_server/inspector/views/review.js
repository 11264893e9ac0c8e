// The review queue: one request at a time, labelled with one key.

import { call, SLOW, useAction, useData } from "../api.js";
import { count, goalName, percent, time } from "../format.js";
import { Button, Effect, Empty, focused, GoalForm, Loaded, Problem, useKept } from "../parts.js";
import { link } from "../place.js";
import { html, useLayoutEffect, useState } from "../preact.js";

export const title = "Review";
export const order = 40;
export const plugin = "goals";

const BATCH = 20;

export default function Review({ agent }) {
  const [skipped, setSkipped] = useKept(agent, "skipped", []);
  const [done, setDone] = useState([]); // the requests and their lessons, the latest last
  const [again, setAgain] = useState();
  // Each batch is ranked with the labels so far, and is longer by those that were skipped.
  const [limit, setLimit] = useState(Math.min(BATCH + skipped.length, 1000));
  const queue = useData("queue", { limit }, SLOW);
  const isOpen = ({ id }) => !skipped.includes(id) && !done.some((one) => one.request.id === id);
  const waiting = queue.data?.filter(isOpen) ?? [];
  const deferred = waiting.filter((one) => one.deferred).length;
  const request = again ?? waiting[0];

  function moveOn(skips) {
    setAgain();
    if (waiting.some(({ id }) => id !== request.id)) return;
    setLimit(Math.min(BATCH + skips, 1000));
    queue.reload();
  }
  const label = useAction(async (goal) => {
    setDone([...done, { request, lesson: await call("label", { body: { id: request.id, goal } }) }]);
    moveOn(skipped.length);
  });
  const undo = useAction(async () => {
    await call("lessons/undo", { body: { id: last.request.id } });
    setDone(done.slice(0, -1));
    setAgain(last.request);
  });
  const isBusy = label.busy || undo.busy;
  const skip = () => (setSkipped([...skipped, request.id]), moveOn(skipped.length + 1));
  const last = done.at(-1);
  const goals = request?.suggestions.filter(({ goal }) => goal !== null) ?? [];
  const none = request?.suggestions.find(({ goal }) => goal === null);
  const keys = {
    ...(request && Object.fromEntries(goals.map(({ goal }, index) => [index + 1, () => label.run(goal)]))),
    ...(request && { 0: () => label.run(null), s: skip, g: () => document.querySelector("#request input").focus() }),
    ...(last && { b: undo.run }),
  };
  useKeys(isBusy ? {} : keys);
  const option = (key, text, note) => html`
    <${Button} class="option" off=${isBusy} onClick=${keys[key]}><kbd>${key}</kbd><span class="grows">${text}</span><span class="quiet">${note}</span><//>`;

  const shown = () =>
    request
      ? html`
          <section id="request" class="card stack" key=${request.id} tabindex="-1" ref=${focused} onKeyDown=${leaveField}>
            <p class="message" dir="auto">${request.text}</p>
            <p class="quiet">
              ${request.user} · ${time(request.at)} · ${request.outcome} ·${" "}
              <a href=${link({ session: request.session, decision: request.id })}>Open the conversation</a>
            </p>
            ${goals.map(({ goal, chance }, index) => option(index + 1, goal, percent(chance)))}
            ${option("0", "Out of scope", none && percent(none.chance))} ${option("s", "Skip for now")}
            <div class="row"><kbd>g</kbd><${GoalForm} goals=${agent.goals} label="Another goal" action="Label" submit=${label.run} /></div>
          </section>`
      : html`<${Empty}>Nothing is waiting for a label.<//>`;
  return html`
    <div class="page">
      <p class="quiet">Which goal did the user mean? The requests that would teach most come first.</p>
      ${deferred > 0 && html`<p id="deferred" class="quiet">Left to the model: ${deferred} of the next ${count(waiting.length, "request")}.</p>`}
      <${Loaded} of=${queue.busy ? {} : queue}>${shown}<//>
      <${Problem} error=${label.error ?? undo.error} />
      ${last &&
      html`<p id="labelled" class="row" role="status">
        <span class="grows">${done.length} labelled. The last was <q dir="auto">${last.request.text.slice(0, 80)}</q> as <b>${goalName(last.lesson)}</b>. <${Effect} lesson=${last.lesson} /></span>
        <${Button} off=${isBusy} onClick=${keys.b}><kbd>b</kbd> Undo<//>
      </p>`}
    </div>`;
}

function leaveField({ key, currentTarget }) {
  if (key === "Escape") currentTarget.focus();
}

function useKeys(actions) {
  useLayoutEffect(() => {
    function press(event) {
      const isOwn = !(event.ctrlKey || event.metaKey || event.altKey || event.repeat || event.target.matches("input"));
      if (!isOwn || !Object.hasOwn(actions, event.key)) return;
      event.preventDefault();
      actions[event.key]();
    }
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  });
}
