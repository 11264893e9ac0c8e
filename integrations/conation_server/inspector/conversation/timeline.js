// One conversation's turns: what the user said, each step that the agent took, and its reply.

import { goalName, target } from "../format.js";
import { Badge } from "../parts.js";
import { html, useLayoutEffect, useRef } from "../preact.js";

export function Timeline({ entries, selected, select, messages, titles, children }) {
  const turns = [];
  for (const entry of entries) {
    if (entry.decision.trigger !== "result" || !turns.length) turns.push([]);
    turns.at(-1).push(entry);
  }
  const box = useRef();
  useLayoutEffect(() => {
    const turn = box.current.querySelector("[aria-current=true]")?.parentElement;
    const isLast = selected === entries.at(-1);
    if (turn && isLast) box.current.scrollTop = box.current.scrollHeight;
    else turn?.scrollIntoView({ block: "nearest" });
  }, [selected?.decision.id]);
  return html`
    <div class="timeline" ref=${box}>
      ${turns.map(
        (steps) => html`
          <article class="turn" key=${steps[0].decision.id}>
            <${Opening} decision=${steps[0].decision} titles=${titles} />
            <${Labelled} ...${messages?.find(({ id }) => id === steps[0].decision.id)} />
            ${steps.map((entry) => html`<${Step} entry=${entry} isSelected=${entry === selected} select=${select} />`)}
            <${Reply} ...${steps.at(-1)} />
          </article>`,
      )}
      ${children}
    </div>`;
}

function Opening({ decision, titles }) {
  if (decision.trigger === "tick") return html`<span class="quiet">While idle</span>`;
  if (["result", "hold"].includes(decision.trigger)) return null;
  return html`<p class="said" dir="auto">${decision.message ?? `Picked: ${titles?.[decision.choice] ?? decision.choice ?? "none of these"}`}</p>`;
}

const Labelled = ({ lesson }) =>
  lesson?.status === "approved" && html`<span class="labelled quiet">labelled <b class=${lesson.is_in_force ? "" : "bad"}>${goalName(lesson)}</b></span>`;

function Step({ entry, isSelected, select }) {
  const { decision, feedback } = entry;
  return html`
    <button class="step" aria-current=${isSelected} onClick=${() => select(entry)}>
      <${Badge} ...${decision.policy} />
      <span>${target(decision.policy)}</span>
      ${decision.failures.length > 0 && html`<b class="bad">plugin failed</b>`}
      ${feedback && html`<b class=${feedback.success ? "good" : "bad"}>${feedback.success ? "✓ success" : "✗ failure"}</b>`}
    </button>`;
}

function Reply({ decision, report, stock_reply }) {
  if (report?.reply) return html`<p class="reply" dir="auto">${report.reply}</p>`;
  if (decision.policy.about === "open") return html`<p class="reply planned">The model writes this reply.</p>`;
  return (
    stock_reply &&
    html`<p class="reply planned" dir="auto"><small>No reply was reported. Without a model it would be:</small>${stock_reply}</p>`
  );
}
