// Affect and load above, and γ below, at each decision of a conversation.

import { html, number, svg } from "./dom.js";

const [WIDTH, HEIGHT, LEFT, RIGHT] = [400, 160, 26, 392];
const AFFECT = ["valence", "arousal", "dominance", "load"];

export function affectChart(entries, selected, select) {
  const step = (RIGHT - LEFT) / entries.length;
  const x = (index) => LEFT + (index + 0.5) * step;
  const value = ({ decision }, name) => (name === "precision" ? decision.precision : decision.homeostasis[name]);
  const highest = Math.ceil(Math.max(2, ...entries.map((entry) => value(entry, "precision"))));

  function plot(names, low, high, top, bottom) {
    const y = (level) => bottom - ((level - low) / (high - low)) * (bottom - top);
    const grid = [low, (low + high) / 2, high].map((level) => [
      svg("line", { class: "grid", x1: LEFT, x2: RIGHT, y1: y(level), y2: y(level) }),
      svg("text", { x: LEFT - 6, y: y(level) + 3 }, String(level).replace("-", "−")),
    ]);
    const lines = names.map((name) =>
      svg(
        "g",
        { class: name },
        svg("polyline", { points: entries.map((entry, i) => `${x(i)},${y(value(entry, name))}`).join(" ") }),
        svg("circle", { cx: x(entries.indexOf(selected)), cy: y(value(selected, name)), r: 3 }),
      ),
    );
    return [grid, lines];
  }

  const columns = entries.map((entry, index) =>
    svg(
      "rect",
      { x: LEFT + index * step, width: step, height: HEIGHT, "aria-current": entry === selected, on: () => select(entry) },
      svg("title", {}, entry.decision.policy.action),
    ),
  );
  const legend = [...AFFECT, "precision"].map((name) =>
    html(
      "span",
      {},
      html("i", { class: `key ${name}` }),
      `${name === "precision" ? "γ" : name} `,
      html("b", {}, number(value(selected, name))),
    ),
  );
  return [
    svg(
      "svg",
      { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": "Affect, load and γ at each decision" },
      columns,
      plot(AFFECT, -1, 1, 6, 100),
      plot(["precision"], 0, highest, 116, 154),
      svg("text", { x: 8, y: 138 }, "γ"),
    ),
    html("div", { class: "legend" }, legend),
  ];
}
