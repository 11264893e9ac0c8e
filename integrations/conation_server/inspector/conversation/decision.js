// One decision in plain words: the move, the reason, the task and the alternatives.

import { count, number, percent, spoken, target, time } from "../format.js";
import { Badge, Bar, Card, Facts } from "../parts.js";
import { html } from "../preact.js";
import { Workings } from "./workings.js";

const POOLED = { other: "another goal", none: "out of scope", small_talk: "small talk", knowledge: "a question of knowledge" };
const SHOWN_BELIEFS = 6;

export function Decision({ entry, entries, select, children }) {
  const { decision } = entry;
  const { policy, guidance, handover } = decision;
  const parent = entries.find((other) => other.decision.id === decision.parent)?.decision;
  return html`
    <section class="decision" aria-label="Decision">
      <div id="heading">
        <div class="title">
          <${Badge} ...${policy} />
          <h2>${target(policy)}</h2>
          ${decision.shadow && html`<span class="quiet">shadow mode</span>`}
          <span class="quiet id">${time(decision.at)} · ${decision.id}</span>
        </div>
        <p id="reason">${decision.reason}</p>
        ${decision.failures.map(({ plugin, hook, error }) => html`<p class="bad">Skipped ${plugin}, which failed in ${hook}: ${error}</p>`)}
      </div>
      ${!decision.idle && html`<${Task} decision=${decision} />`}
      ${!decision.idle && html`<${Beliefs} before=${parent?.beliefs} after=${decision.beliefs} />`}
      <${Alternatives} decision=${decision} />
      ${handover && html`<${Card} id="handover" title="For the colleague"><p dir="auto">${handover.summary}</p><//>`}
      ${guidance.passages.length > 0 && html`<${Passages} passages=${guidance.passages} />`}
      <${Outcome} ...${entry} />
      ${children}
      <${Workings} entry=${entry} entries=${entries} select=${select} />
    </section>`;
}

const READINGS = {
  opens: "makes a new request",
  continues: "continues the task",
  picks: "answers the agent's question",
  corrects: "corrects a detail",
  refuses: "refuses the last answer",
  fails: "says that the answer did not work",
  abandons: "drops the request",
  returns: "goes back to an earlier task",
  person: "asks for a person",
  emergency: "tells of an emergency",
  small_talk: "is small talk",
};

function Task({ decision: { request, guidance, state } }) {
  const { active, chat, reading, set_aside = [], held } = state.dialogue;
  const task = chat ? null : active;
  const likeliest = reading && Object.keys(READINGS).reduce((a, b) => ((reading[b] ?? 0) > (reading[a] ?? 0) ? b : a));
  const progress = task && [count(task.answers, "answer"), task.failures >= 0.5 && "not working", task.closed && "closed"];
  const pairs = [
    ["Request", request],
    ["This message", likeliest && `${READINGS[likeliest]} (${percent(reading[likeliest])})`],
    ["So far", progress?.filter(Boolean).join(", ")],
    ["Still to do", guidance.pending.join(", ")],
    ["Set aside", set_aside.filter((one) => !one.closed && one.goal).map((one) => one.goal).join(", ")],
    ["Held", held && "for a person, until it is released"],
  ];
  return html`<${Card} id="task" title="The task"><${Facts} pairs=${pairs} /><//>`;
}

function Alternatives({ decision: { candidates, policy } }) {
  const isChosen = (candidate) => candidate.policy.type === policy.type;
  const highest = Math.max(...candidates.map((candidate) => candidate.expected_cost)) || 1;
  const row = (candidate) => html`
    <tr class="tone-${candidate.policy.action} ${isChosen(candidate) ? "chosen" : ""}">
      <td><${Badge} ...${candidate.policy} /></td>
      <th scope="row">${target(candidate.policy)}</th>
      <td class="wide"><${Bar} share=${candidate.expected_cost / highest} /></td>
      <td class="figure">${number(candidate.expected_cost)}</td>
    </tr>`;
  return html`
    <${Card} id="alternatives" title="The alternatives" note="Each one's expected cost, in the units of costs">
      <table><tbody>${candidates.toSorted((a, b) => a.expected_cost - b.expected_cost).map(row)}</tbody></table>
      <p id="verdict">${verdict(candidates, candidates.find(isChosen), policy)}</p>
    <//>`;
}

/** Why the cheapest move lost, if it did. Q differs from G only by the habit, and the choice from Q only by the selector. */
function verdict(candidates, chosen, policy) {
  if (!chosen || chosen.policy.action !== policy.action || chosen.policy.goal !== policy.goal)
    return "A plugin chose a move that was not among these.";
  if (candidates.some((other) => other.probability > chosen.probability))
    return "The selector decided: it took this move, although another scored better.";
  if (candidates.some((other) => other.efe < chosen.efe))
    return "The habit decided: another move scored slightly better, but precision.habit favours this kind.";
  if (candidates.some((other) => other.expected_cost < chosen.expected_cost))
    return "Another move is cheaper, but this one is expected to teach the agent enough to make up for it.";
  return "The cheapest move was chosen.";
}

function Beliefs({ before, after }) {
  const rows = (group, label) => {
    const [was, is] = [before, after].map((held) => new Map(Object.entries(held?.[group] ?? {})));
    return [...new Set([...is.keys(), ...was.keys()])].map((name) => ({ name: label(name), was: was.get(name), is: is.get(name), group }));
  };
  const pooled = Object.entries(POOLED).map(([field, name]) => ({ name, was: before?.[field], is: after[field], group: "pooled" }));
  const weight = ({ was, is }) => Math.max(was ?? 0, is ?? 0);
  const leading = (all) =>
    all
      .filter((belief) => weight(belief) >= 0.005)
      .sort((a, b) => weight(b) - weight(a))
      .slice(0, SHOWN_BELIEFS)
      .sort((a, b) => (b.is ?? 0) - (a.is ?? 0));
  const figure = (share) => html`<td class="figure">${share === undefined ? "–" : percent(share)}</td>`;
  const row = ({ name, was, is, group }) => html`
    <tr class=${group}>
      <th scope="row">${name}</th>
      <td class="wide"><${Bar} kind="was" share=${was ?? 0} /><${Bar} share=${is ?? 0} /></td>
      ${figure(was)}${figure(is)}
    </tr>`;
  return html`
    <${Card} id="beliefs" title="What the user wants">
      <table>
        <thead><tr><td colspan="2" /><th class="figure"><i class="key was" />Before</th><th class="figure"><i class="key is" />Now</th></tr></thead>
        <tbody>
          ${leading([...rows("goals", String), ...pooled]).map(row)}
          ${leading(rows("hazards", (name) => `risk to an answer: ${spoken(name)}`)).map(row)}
        </tbody>
      </table>
    <//>`;
}

const Passages = ({ passages }) => html`
  <${Card} id="memories" title="Passages and memories">
    ${passages.map(
      ({ text, partition, source }) => html`
        <blockquote><p dir="auto">${text}</p><span class="quiet">${[partition, source].filter(Boolean).join(" · ")}</span></blockquote>`,
    )}
  <//>`;

const STOPPED = { held: "Call held", repeated: "Call repeated", declined: "Call declined", refused: "Call refused", handoff: "Call handed off" };

function Outcome({ decision: { guidance, traceparent, config_version }, report, feedback, calls = [] }) {
  const pairs = [
    ...guidance.instructions.map((text) => ["Instruction", text]),
    ["Summary", guidance.summary],
    ["Procedure", guidance.procedure && `${guidance.procedure}: ${guidance.steps.join(" → ")}`],
    ["Token budget", guidance.token_budget],
    ["Tools offered", guidance.tools?.join(", ")],
    ["Tools called", report?.tools.map(({ name, success }) => (success ? name : `${name} (failed)`)).join(" → ")],
    ...calls
      .filter(({ outcome }) => outcome !== "run")
      .map(({ name, outcome, reason }) => [STOPPED[outcome], reason ? `${name}: ${reason}` : name]),
    ["Refusals", report?.refusals],
    ["Feedback", feedback && (feedback.success ? "success" : "failure")],
    ["Wanted", feedback?.goal],
    ["Config version", config_version],
    ["Trace", traceparent?.split("-")[1]],
  ];
  return pairs.some(([, value]) => value) && html`<${Card} id="guidance" title="Guidance and outcome"><${Facts} pairs=${pairs} /><//>`;
}
