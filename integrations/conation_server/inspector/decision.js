// One decision: its terms of G, its beliefs, and what it drew on.

import { affectChart } from "./chart.js";
import { badge, empty, html, number, percent, quiet, target, time, tone, typeNames, typeTitle, width } from "./dom.js";

// Both readings sum to the same G. Each term is its field, its label and its sign.
const NOVELTY = ["novelty", "Novelty", -1];
const READINGS = {
  "cost − gain − novelty": [["pragmatic", "β·cost", 1], ["information_gain", "Gain", -1], NOVELTY],
  "risk + ambiguity − novelty": [["risk", "Risk", 1], ["ambiguity", "Ambiguity", 1], NOVELTY],
};
const POOLED = { other: "another goal", none: "none of these", small_talk: "small talk", knowledge: "knowledge" };
const SHOWN_BELIEFS = 6;
let reading = Object.keys(READINGS)[0];

export function decisionView(entry, entries, select) {
  if (!entry) return [empty("Pick a decision to see why it was made.")];
  const { decision } = entry;
  const parent = entries.find((other) => other.decision.id === decision.parent)?.decision;
  const readings = Object.keys(READINGS).map((name) =>
    html("button", { "aria-pressed": name === reading, on: () => ((reading = name), select(entry)) }, name),
  );
  const before = parent ? "previous decision → this one" : "no earlier decision";
  return [
    heading(entry),
    card("terms", "Expected free energy", [quiet("G in nats; the lowest is best"), html("span", { class: "switch" }, readings)], terms(decision)),
    card("beliefs", "Beliefs", quiet(before), beliefs(parent?.beliefs, decision.beliefs)),
    card("affect", "Affect and precision", quiet("at each decision"), affectChart(entries, entry, select)),
    card("memories", "Memories used", null, memories(decision.guidance.passages)),
    card("guidance", "Guidance and outcome", null, outcome(entry)),
  ];
}

const card = (id, title, note, body) =>
  html("section", { id, class: "card" }, html("div", { class: "title" }, html("h3", {}, title), note), body);

function heading({ decision, trial }) {
  const { policy } = decision;
  return html(
    "div",
    { id: "heading" },
    html(
      "div",
      { class: "title" },
      badge(policy.action),
      html("h2", {}, typeTitle(policy.type)),
      decision.shadow && quiet("shadow mode"),
      quiet(trial ? "trial, not stored" : `${time(decision.at)} · ${decision.id}`),
    ),
    html("p", { id: "reason" }, decision.reason),
    decision.failures.map(({ plugin, hook, error }) =>
      html("p", { class: "bad" }, `Skipped ${plugin}, which failed in ${hook}: ${error}`),
    ),
  );
}

function terms({ candidates, policy }) {
  const parts = READINGS[reading];
  const signed = (candidate) => parts.map(([field, , sign]) => sign * candidate[field]);
  const reach = (side) =>
    Math.max(0, ...candidates.map((c) => signed(c).reduce((sum, value) => sum + Math.max(0, side * value), 0)));
  const left = reach(-1);
  const span = left + reach(1) || 1;

  function bars(candidate) {
    const ends = { below: 0, above: 0 };
    const segments = signed(candidate).map((value, index) => {
      const start = value < 0 ? (ends.below += value) : (ends.above += value) - value;
      const style = { left: width((left + start) / span), width: width(Math.abs(value) / span) };
      return html("i", { class: `term-${index}`, style, title: `${parts[index][1]} ${number(value)}` });
    });
    const mark = (name, at) => html("i", { class: name, style: { left: width((left + at) / span) } });
    return html("div", { class: "bars" }, segments, mark("zero", 0), mark("total", candidate.efe));
  }

  function row(type) {
    const candidate = candidates.find((c) => c.policy.type === type);
    const name = html("th", { scope: "row" }, typeTitle(type));
    if (!candidate) return html("tr", { class: "absent" }, name, html("td", { colspan: 7 }, "not offered"));
    const { action } = candidate.policy;
    return html(
      "tr",
      { class: `${tone(action)} ${type === policy.type ? "chosen" : ""}` },
      name,
      html("td", { title: target(candidate.policy) }, badge(action)),
      html("td", { class: "wide" }, bars(candidate)),
      parts.map(([field]) => html("td", { class: "figure" }, number(candidate[field]))),
      html("td", { class: "figure" }, html("b", {}, number(candidate.efe))),
      html("td", { class: "figure" }, percent(candidate.probability)),
    );
  }

  const key = (name, label) => html("th", { class: "figure" }, html("i", { class: `key ${name}` }), label);
  const head = html(
    "tr",
    {},
    html("th", { colspan: 3 }, "Each policy type's best plan"),
    parts.map(([, label], index) => key(`term-${index}`, label)),
    key("total", "G"),
    html("th", { class: "figure", title: "softmax(ln E − γG)" }, "Q"),
  );
  const types = new Set([...candidates.map((c) => c.policy.type), ...typeNames]);
  return html("table", {}, html("thead", {}, head), html("tbody", {}, [...types].map(row)));
}

function beliefs(before, after) {
  const rows = (group, label) =>
    [...new Set([before, after].flatMap((held) => Object.keys(held?.[group] ?? {})))].map((name) => ({
      name: label(name),
      was: new Map(Object.entries(before?.[group] ?? {})).get(name),
      is: new Map(Object.entries(after[group])).get(name),
      group,
    }));
  const pooled = Object.entries(POOLED).map(([field, name]) => ({ name, was: before?.[field], is: after[field] }));
  const weight = ({ was, is }) => Math.max(was ?? 0, is ?? 0);
  const leading = (all) =>
    all
      .filter((belief) => weight(belief) >= 0.005)
      .sort((a, b) => weight(b) - weight(a))
      .slice(0, SHOWN_BELIEFS)
      .sort((a, b) => (b.is ?? 0) - (a.is ?? 0));
  const bar = (name, share) => html("i", { class: name, style: { width: width(share ?? 0) } });
  const figure = (share) => html("td", { class: "figure" }, share === undefined ? "–" : percent(share));
  const row = ({ name, was, is, group }) =>
    html(
      "tr",
      { class: group ?? "pooled" },
      html("th", { scope: "row", title: name }, name),
      html("td", { class: "wide" }, html("div", { class: "pair" }, bar("was", was), bar("is", is))),
      figure(was),
      figure(is),
    );
  const key = (name, label) => html("th", { class: "figure" }, html("i", { class: `key ${name}` }), label);
  return html(
    "table",
    {},
    html(
      "thead",
      {},
      html("tr", {}, html("th", { colspan: 2 }, `Surprise ${number(after.surprise)} nats`), key("was", "Before"), key("is", "After")),
    ),
    html(
      "tbody",
      {},
      leading([...rows("goals", String), ...pooled]).map(row),
      leading(rows("hazards", (name) => `hazard: ${name}`)).map(row),
    ),
  );
}

function memories(passages) {
  if (!passages.length) return empty("None.");
  return passages.map(({ text, partition, source, score }) =>
    html(
      "blockquote",
      {},
      html("p", { dir: "auto" }, text),
      quiet([partition, source, `score ${number(score)}`].filter(Boolean).join(" · ")),
    ),
  );
}

function outcome({ decision: { guidance, traceparent }, report, feedback }) {
  const facts = [
    ...guidance.instructions.map((text) => ["Instruction", text]),
    ["Summary", guidance.summary],
    ["Procedure", guidance.procedure && `${guidance.procedure}: ${guidance.steps.join(" → ")}`],
    ["Token budget", guidance.token_budget],
    ["Tools", report?.tools.map(({ name, success }) => (success ? name : `${name} (failed)`)).join(" → ")],
    ["Refusals", report?.refusals],
    ["Feedback", feedback && (feedback.success ? "success" : "failure")],
    ["Wanted", feedback?.goal],
    ["Trace", traceparent?.split("-")[1]],
  ].filter(([, value]) => value);
  if (!facts.length) return empty("None.");
  return html("dl", {}, facts.map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]));
}
