// Elements are built from nodes and text alone, so that nothing a user wrote is ever read as markup.

function fill(element, { style, on, ...attributes }, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  Object.assign(element.style, style);
  if (on) element.addEventListener("click", on);
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const quiet = (...text) => html("span", { class: "quiet" }, text);

export const empty = (text) => html("p", { class: "empty" }, text);

export const number = (value) => value.toFixed(2).replace(/^-(0\.00)$/, "$1").replace("-", "−");

export function percent(share) {
  if (share > 0.995 && share < 1) return ">99%";
  return share > 0 && share < 0.005 ? "<1%" : `${Math.round(share * 100)}%`;
}

export const width = (share) => `${Math.max(0, share) * 100}%`;

export const time = (moment) =>
  new Date(moment).toLocaleString(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });

const TYPES = {
  PRAGMATIC_EXPLOITATION: ["answer", "handoff"],
  CLARIFYING_INTERACTION: ["ask"],
  EPISTEMIC_EXPLORATION: ["retrieve"],
  PROCEDURAL_CRYSTALLIZATION: ["crystallize"],
  HOMEOSTATIC_REST: ["reflect", "wander"],
  NARRATIVE_REFRAMING: ["reframe"],
};

export const typeNames = Object.keys(TYPES);

export const typeTitle = (type) => type[0] + type.slice(1).toLowerCase().replaceAll("_", " ");

export function tone(action) {
  const index = Object.values(TYPES).findIndex((actions) => actions.includes(action));
  return action === "handoff" ? "tone-handoff" : `tone-${index}`;
}

export const badge = (action) => html("span", { class: `badge ${tone(action)}` }, action);

export const target = (policy) =>
  policy.goal ?? (policy.options.join(", ") || policy.about?.replace("_", " ") || "");
