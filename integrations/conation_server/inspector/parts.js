// Pieces that several views use.

import { call, SLOW, useAction } from "./api.js";
import { width } from "./format.js";
import { html, useId, useState } from "./preact.js";

export const Empty = ({ children }) => html`<p class="empty">${children}</p>`;

export const Spinner = () => html`<p class="spinner" role="status">Waiting for the server…</p>`;

export const Problem = ({ error, retry }) =>
  error &&
  html`<p class="problem" role="alert" ref=${reveal}>
    ${error.message} ${retry && error.code !== "not_found" && html`<button onClick=${retry}>Try again</button>`}
  </p>`;

/** A `ref` that scrolls to an element when it appears. */
export function reveal(element) {
  element?.scrollIntoView({ block: "nearest" });
}

/** Shows a spinner, then the error or what the child function makes of the data. `of` comes from `useData`. */
export function Loaded({ of: { data, error, reload }, children }) {
  if (error) return html`<${Problem} error=${error} retry=${reload} />`;
  return data === undefined ? html`<${Spinner} />` : children(data);
}

export const Card = ({ id, title, note, children }) => html`
  <section id=${id} class="card">
    <div class="title"><h3>${title}</h3><span class="quiet">${note}</span></div>
    ${children}
  </section>`;

/** Pairs of a name and a value. Those without a value are left out. */
export const Facts = ({ pairs }) => html`
  <dl>${pairs.filter(([, value]) => value).map(([name, value]) => html`<dt>${name}</dt><dd dir="auto">${value}</dd>`)}</dl>`;

export const Figure = ({ value, label, note }) => html`
  <div class="card headline"><b>${value}</b><span>${label}</span><span class="quiet">${note}</span></div>`;

export const Bar = ({ share, kind = "is" }) => html`<i class="bar ${kind}" style=${{ width: width(share) }} />`;

/** A policy's action. */
export function Badge({ action, about }) {
  const kind = about === "open" ? "defer" : action;
  return html`<span class="badge tone-${kind}">${kind === "handoff" ? "hand off" : kind}</span>`;
}

/** A button that can be `off`. One that is `disabled` would lose the keyboard's focus. */
export const Button = ({ off, onClick, ...rest }) =>
  html`<button aria-disabled=${Boolean(off)} onClick=${off ? (event) => event.preventDefault() : onClick} ...${rest} />`;

/** What a lesson really does. */
export const Effect = ({ lesson }) => html`<span class="effect ${lesson.is_in_force ? "" : "bad"}">${lesson.effect}</span>`;

const kept = new WeakMap();

/** State that outlasts a visit to another view, but not a change of key or tenant. */
export function useKept(agent, name, initial) {
  const [value, setValue] = useState(kept.get(agent)?.[name] ?? initial);
  function change(next) {
    const all = kept.get(agent) ?? {};
    kept.set(agent, all);
    setValue((all[name] = typeof next === "function" ? next(all[name] ?? value) : next));
  }
  return [value, change];
}

/** A handler for `onSubmit` that is given the form's fields by name, and the form. */
export const submitted = (handle) => (event) => {
  event.preventDefault();
  handle(Object.fromEntries(new FormData(event.currentTarget)), event.currentTarget);
};

/** A `ref` that puts the cursor in a field when it appears. */
export function focused(element) {
  element?.focus();
}

export function download(name, content) {
  const href = URL.createObjectURL(new Blob([content]));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/** A button that saves one of the files which the server exports, and then says where it goes. */
export function Download({ path, query, children }) {
  const [advice, setAdvice] = useState();
  const save = useAction(async () => {
    const file = await call(path, { query, ...SLOW });
    download(file.name, file.content);
    setAdvice(file.advice);
  });
  return html`
    <${Button} off=${save.busy} onClick=${save.run}>${children}<//>
    ${advice && html`<span class="quiet advice" role="status">${advice}</span>`}
    <${Problem} error=${save.error} />`;
}

/** The options of a select. `names` is a list, or maps each value to its label. */
export function Options({ any, names, chosen }) {
  const labels = new Map(Array.isArray(names) ? names.map((name) => [name, name]) : Object.entries(names));
  if (chosen && !labels.has(chosen)) labels.set(chosen, chosen);
  return [["", any], ...labels].map(([value, label]) => html`<option value=${value} defaultSelected=${value === chosen}>${label}</option>`);
}

/** A field for a goal's name, which suggests the agent's own. Any children are further fields. */
export function GoalForm({ goals, label, action, submit, off, children, ...field }) {
  const list = useId();
  return html`
    <form class="row grows goal-form" onSubmit=${submitted(({ goal }) => submit(goal.trim()))}>
      <input class="grows" name="goal" list=${list} aria-label=${label} placeholder=${label} autocomplete="off" required ...${field} />
      <datalist id=${list}>${goals.map((goal) => html`<option value=${goal} />`)}</datalist>
      ${children}
      <${Button} class="primary" off=${off}>${action}<//>
    </form>`;
}
