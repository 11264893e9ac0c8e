// Numbers, times and moves in words.

export const number = (value) => value.toFixed(2).replace(/^-(0\.00)$/, "$1").replace("-", "−");

export const whole = (value) => Math.round(value).toLocaleString("en");

export const count = (amount, noun) => `${whole(amount)} ${noun}${amount === 1 ? "" : "s"}`;

export function percent(share) {
  if (share > 0.995 && share < 1) return ">99%";
  return share > 0 && share < 0.005 ? "<1%" : `${Math.round(share * 100)}%`;
}

/** A share as a CSS length. */
export const width = (share) => `${Math.max(0, share) * 100}%`;

export const time = (moment) =>
  new Date(moment).toLocaleString(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });

export const spoken = (name) => name.replaceAll("_", " ").toLowerCase();

export const goalName = ({ goal }) => goal ?? "out of scope";

const ABOUT = { person: "asked for a person", failing: "answers were not helping", goal: "" };

/** What a move is aimed at: its goal, its options or its cause. */
export function target({ goal, options, about }) {
  if (about === "open") return options.length ? `to the model: perhaps ${options.join(" or ")}` : "to the model";
  return goal ?? (options.join(" or ") || (ABOUT[about] ?? spoken(about ?? "")));
}

/** How many of a conversation's replies were deferred, if any were. */
export function deferredShare(entries) {
  const replies = entries.filter(({ decision }) => !(decision.idle || decision.policy.inward || decision.trigger === "hold"));
  const deferred = replies.filter(({ decision }) => decision.policy.about === "open").length;
  return deferred > 0 && `Left to the model: ${deferred} of ${count(replies.length, "turn")}.`;
}
