// What lies behind the fold: the terms of G, the choice by Q, and affect and γ through the conversation.

import { number, percent, spoken } from "../format.js";
import { Badge, Facts } from "../parts.js";
import { html } from "../preact.js";

const COLUMNS = {
  pragmatic: "β·cost",
  information_gain: "Gain",
  novelty: "Novelty",
  risk: "Risk",
  ambiguity: "Ambiguity",
};
const MEANINGS = [
  ["G", "Expected free energy, in nats: β·cost − gain − novelty, which equals risk + ambiguity − novelty. A lower G makes a move likelier."],
  ["β·cost", "The expected cost, turned into nats."],
  ["Gain", "What the move is expected to reveal about what the user wants."],
  ["Novelty", "What it is expected to teach the agent for later conversations."],
  ["γ", "Precision: how strongly G counts against the habit. It rises with arousal and dominance."],
  ["Q", "The weight of each kind of move: softmax(ln habit − γG). The highest is chosen, unless a selector samples."],
  ["Surprise", "How unexpected the message was, in nats."],
];

export function Workings({ entry, entries, select }) {
  const { candidates, policy, precision, beliefs } = entry.decision;
  const row = (candidate) => html`
    <tr class="tone-${candidate.policy.action} ${candidate.policy.type === policy.type ? "chosen" : ""}">
      <th scope="row"><${Badge} ...${candidate.policy} /> <span class="quiet">${spoken(candidate.policy.type)}</span></th>
      ${Object.keys(COLUMNS).map((field) => html`<td class="figure">${number(candidate[field])}</td>`)}
      <td class="figure"><b>${number(candidate.efe)}</b></td>
      <td class="figure"><b>${percent(candidate.probability)}</b></td>
    </tr>`;
  return html`
    <details id="workings" class="card">
      <summary>How it was scored: G, γ and Q</summary>
      <div class="scrolls">
        <table id="terms">
          <thead><tr><td />${[...Object.values(COLUMNS), "G", "Q"].map((label) => html`<th class="figure">${label}</th>`)}</tr></thead>
          <tbody>${candidates.map(row)}</tbody>
        </table>
      </div>
      <p>Here γ is ${number(precision)}, and the surprise is ${number(beliefs.surprise)}.</p>
      <${Facts} pairs=${MEANINGS} />
      <h3>Affect, load and γ at each decision</h3>
      <${AffectChart} entries=${entries} selected=${entry} select=${select} />
    </details>`;
}

const [WIDTH, HEIGHT, LEFT, RIGHT] = [520, 160, 26, 512];
const AFFECT = ["valence", "arousal", "dominance", "load"];

function AffectChart({ entries, selected, select }) {
  const step = (RIGHT - LEFT) / entries.length;
  const x = (index) => LEFT + (index + 0.5) * step;
  const value = ({ decision }, name) => (name === "precision" ? decision.precision : decision.homeostasis[name]);
  const highest = Math.ceil(Math.max(2, ...entries.map((entry) => value(entry, "precision"))));

  function plot(names, low, high, top, bottom) {
    const y = (level) => bottom - ((level - low) / (high - low)) * (bottom - top);
    const rule = (level) => html`
      <line class="grid" x1=${LEFT} x2=${RIGHT} y1=${y(level)} y2=${y(level)} />
      <text x=${LEFT - 6} y=${y(level) + 3}>${String(level).replace("-", "−")}</text>`;
    const line = (name) => html`
      <g class=${name}>
        <polyline points=${entries.map((entry, index) => `${x(index)},${y(value(entry, name))}`).join(" ")} />
        <circle cx=${x(entries.indexOf(selected))} cy=${y(value(selected, name))} r="3" />
      </g>`;
    return [[low, (low + high) / 2, high].map(rule), names.map(line)];
  }

  const column = (entry, index) => html`
    <rect x=${LEFT + index * step} width=${step} height=${HEIGHT} aria-current=${entry === selected} onClick=${() => select(entry)}>
      <title>${entry.decision.policy.action}</title>
    </rect>`;
  const key = (name) => html`<span><i class="key ${name}" />${name === "precision" ? "γ" : name} <b>${number(value(selected, name))}</b></span>`;
  return html`
    <svg id="affect" viewBox="0 0 ${WIDTH} ${HEIGHT}" role="img" aria-label="Affect, load and γ at each decision">
      ${entries.map(column)} ${plot(AFFECT, -1, 1, 6, 100)} ${plot(["precision"], 0, highest, 116, 154)}
      <text x="8" y="138">γ</text>
    </svg>
    <div class="legend">${[...AFFECT, "precision"].map(key)}</div>`;
}
