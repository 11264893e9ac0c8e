// The list of conversations, and one conversation's turns.

import { badge, empty, html, quiet, target, time } from "./dom.js";

export function conversationList(conversations, current, open) {
  if (!conversations.length) return [empty("No conversations were found.")];
  return conversations.map(({ session, user, updated_at, turns, action, goal }) =>
    html(
      "button",
      { class: "conversation", "aria-current": session === current, on: () => open(session) },
      html("span", { class: "line" }, html("b", {}, user), quiet(time(updated_at))),
      html("span", { class: "line" }, quiet(session), quiet(turns === 1 ? "1 turn" : `${turns} turns`)),
      html("span", { class: "move" }, action && badge(action), html("span", {}, goal)),
    ),
  );
}

export function timeline(entries, selected, select, isCut) {
  if (!entries.length) return [empty("Pick a conversation, or try a message below.")];
  const turns = [];
  for (const entry of entries) {
    if (entry.decision.trigger !== "result" || !turns.length) turns.push([]);
    turns.at(-1).push(entry);
  }
  return [
    isCut && empty("Earlier turns are not shown."),
    ...turns.map((steps) =>
      html(
        "article",
        { class: steps[0].trial ? "turn trial" : "turn" },
        opening(steps[0]),
        steps.map((entry) => step(entry, entry === selected, select)),
        reply(steps.at(-1)),
      ),
    ),
  ].filter(Boolean);
}

function opening({ decision, trial }) {
  if (decision.trigger === "tick") return quiet("While idle");
  if (decision.trigger === "result") return null;
  const said = decision.message ?? `Picked: ${decision.choice ?? "none of these"}`;
  return [trial && quiet("Trial, not stored"), html("p", { class: "said", dir: "auto" }, said)];
}

function step(entry, isSelected, select) {
  const { decision, feedback } = entry;
  const verdict = feedback && (feedback.success ? "✓ success" : "✗ failure");
  return html(
    "button",
    { class: "step move", "aria-current": isSelected, on: () => select(entry) },
    badge(decision.policy.action),
    html("span", {}, target(decision.policy)),
    decision.failures.length > 0 && html("b", { class: "bad" }, "plugin failed"),
    verdict && html("b", { class: feedback.success ? "good" : "bad" }, verdict),
  );
}

function reply({ decision, report }) {
  if (report?.reply) return html("p", { class: "reply", dir: "auto" }, report.reply);
  const planned = !decision.policy.inward && (decision.policy.text ?? decision.guidance.reply);
  return planned && html("p", { class: "reply planned", dir: "auto", title: "No reply was reported" }, planned);
}
