// The monitor's streams: a list, and each one with its signals, alarms and hypotheses.

import { call, useAction } from "../api.js";
import { count, percent, time, whole } from "../format.js";
import { Age, useLive } from "../live.js";
import { Bar, Card, Empty, Loaded, Problem } from "../parts.js";
import { link } from "../place.js";
import { html, useState } from "../preact.js";

export const title = "Streams";
export const order = 80;
export const plugin = "monitor";

const STATES = { alarm: "in alarm", failing: "handler failing", learning: "learning", quiet: "quiet" };
const MOST_STREAMS = 200;
const MOST_HYPOTHESES = 12;
const [WIDTH, HEIGHT] = [1000, 100];

const reading = (value) => value.toLocaleString("en", { maximumSignificantDigits: 4, notation: Math.abs(value) < 1e7 ? "standard" : "scientific" });
const moment = (seconds) => time(1000 * seconds);

export default function Streams({ place }) {
  return html`<div class="page">${place.stream ? html`<${Stream} key=${place.stream} place=${place} />` : html`<${List} />`}</div>`;
}

function List() {
  const streams = useLive("monitor/streams");
  const [wanted, setWanted] = useState("");
  const rank = ({ state }) => Object.keys(STATES).indexOf(state);
  return html`<${Loaded} of=${streams}>${(all) => {
    if (!all.length) return html`<${Empty}>No stream has been observed yet. Send a reading to /v1/observe.<//>`;
    const alarms = all.filter(({ state }) => state === "alarm").length;
    const found = all.filter(({ stream }) => stream.toLowerCase().includes(wanted.toLowerCase())).sort((a, b) => rank(a) - rank(b));
    return html`
      <div class="row">
        <h2 class="grows">${alarms ? `${whole(alarms)} of ${count(all.length, "stream")} in alarm` : "No stream is in alarm"}</h2>
        <${Age} of=${streams} />
        <input type="search" aria-label="Find a stream" placeholder="Find a stream" onInput=${(event) => setWanted(event.target.value)} />
      </div>
      <div class="card">
        <table class="ruled stacks" id="list"><tbody>
          ${found.slice(0, MOST_STREAMS).map(({ stream, state, summary }) => html`<tr>
            <th><a dir="auto" href=${link({ view: "streams", stream })}>${stream}</a></th>
            <td><span class="badge tone-${state}">${STATES[state]}</span></td>
            <td>${summary}</td>
          </tr>`)}
        </tbody></table>
        ${!found.length && html`<${Empty}>No stream has such a name.<//>`}
        ${found.length > MOST_STREAMS && html`<${Empty}>Search to see the other ${whole(found.length - MOST_STREAMS)}.<//>`}
      </div>`;
  }}<//>`;
}

function Stream({ place }) {
  const { stream } = place;
  const status = useLive("monitor/status", { stream });
  const timeline = useLive("monitor/timeline", { stream, whole: Boolean(place.whole) });
  const range = (words, whole) =>
    html`<a aria-current=${Boolean(whole) === Boolean(place.whole)} href=${link({ view: "streams", stream, whole })}>${words}</a>`;
  return html`
    <div class="row"><a href=${link({ view: "streams" })}>All streams</a><h2 dir="auto">${stream}</h2></div>
    <${Loaded} of=${status}>${(now) => html`
      <${Card} id="summary" title="Now" note=${html`after ${count(now.rows, "row")} · <${Age} of=${status} />`}>
        <p class=${now.advice?.alarm ? "bad" : ""}>${now.summary}</p>
        ${now.advice && now.advice.action !== "wait" && !now.silent && html`<${Verdict} key=${now.advice.episode} advice=${now.advice} />`}
      <//>
      <${Loaded} of=${timeline}>${(past) => html`
        <${Card} id="signals" title="Signals" note=${html`${range("Latest rows")} · ${range("Whole history, sampled", "yes")}`}>
          <${Signals} past=${past} total=${now.signals.length} />
        <//>
        <${Card} id="alarms" title="Alarms" note="the latest first"><${Alarms} alarms=${past.alarms} /><//>`}<//>
      <${Card} id="hypotheses" title="Hypotheses" note="how likely each account is now"><${Hypotheses} status=${now} /><//>`}<//>`;
}

function Verdict({ advice: { stream, episode } }) {
  const [told, setTold] = useState(false);
  const tell = useAction(async (success) => {
    await call("monitor/outcome", { body: { stream, episode, success } });
    setTold(true);
  });
  if (told) return html`<p class="quiet" role="status">Noted. It counts from the next row.</p>`;
  return html`<div class="row">
    <span class="quiet">Was this advice right?</span>
    <button disabled=${tell.busy} onClick=${() => tell.run(true)}>Yes</button>
    <button disabled=${tell.busy} onClick=${() => tell.run(false)}>No</button>
    <${Problem} error=${tell.error} />
  </div>`;
}

function Signals({ past, total }) {
  const { rows, times, tracks } = past;
  if (!tracks.length || !rows.length) return html`<${Empty}>This stream holds no numbers.<//>`;
  const end = (at) => html`<span>row ${whole(rows.at(at))}, ${moment(times.at(at))}</span>`;
  return html`
    ${tracks.map((track) => html`<${Track} track=${track} past=${past} />`)}
    <div class="track"><div class="span quiet">${end(0)}${end(-1)}</div></div>
    <p class="legend quiet">
      Shading marks the alarms that a signal caused. A dashed line is its usual level, and a red line is a hard limit.
      ${total > tracks.length && ` Of ${count(total, "signal")}, those in recent alarms are shown first.`}
    </p>`;
}

function Track({ track: { signal, values, usual, min, max }, past: { rows, alarms } }) {
  const known = [...values, usual].filter((value) => value !== null);
  if (!known.length) return html`<div class="track"><div class="title"><b dir="auto">${signal}</b><span class="bad">no readings</span></div></div>`;
  const [low, high] = [Math.min(...known), Math.max(...known)];
  const x = (row) => (WIDTH * Math.max(row - rows[0], 0)) / Math.max(rows.at(-1) - rows[0], 1);
  const y = (value) => HEIGHT * (high > low ? 0.95 - (0.9 * (value - low)) / (high - low) : 0.5);
  // A reading after a gap begins a new stroke, which "h0" shows as a dot if it is alone.
  const point = (value, n) => `${x(rows[n]).toFixed(1)},${y(value).toFixed(1)}`;
  const line = values.map((value, n) => (value === null ? "" : (values[n - 1] ?? null) === null ? `M${point(value, n)}h0` : `L${point(value, n)}`));
  const level = (value, kind) => value !== null && html`<line class=${kind} x2=${WIDTH} y1=${y(value)} y2=${y(value)} />`;
  const caused = alarms.filter(({ causes, ended_row }) => Object.hasOwn(causes, signal) && (ended_row ?? Infinity) > rows[0]);
  const latest = values.findLast((value) => value !== null);
  const facts = [["last read", latest], ["usually", usual], ["at least", min], ["at most", max]].filter(([, value]) => (value ?? null) !== null);
  return html`<div class="track">
    <div class="title"><b dir="auto">${signal}</b><span class="quiet">${facts.map(([name, value]) => `${name} ${reading(value)}`).join(", ")}</span></div>
    <div class="scale quiet"><span>${reading(high)}</span><span>${reading(low)}</span></div>
    <svg viewBox="0 0 ${WIDTH} ${HEIGHT}" preserveAspectRatio="none" role="img" aria-label="${signal}, from ${reading(low)} to ${reading(high)}">
      ${caused.map(({ row, ended_row }) => html`<rect x=${Math.min(x(row), WIDTH - 3)} width=${Math.max(x(ended_row ?? rows.at(-1)) - x(row), 3)} height=${HEIGHT} />`)}
      <path d=${line.join("")} />
      ${level(usual, "usual")}${level(min, "limit")}${level(max, "limit")}
    </svg>
  </div>`;
}

function Alarms({ alarms }) {
  if (!alarms.length) return html`<${Empty}>No alarm has been recorded.<//>`;
  return html`<table class="ruled">
    <thead><tr><th>Began</th><th>What was wrong</th><th>Advice</th></tr></thead>
    <tbody>${alarms.toReversed().map((alarm) => html`<tr>
      <td class="when">${moment(alarm.at)}<br />
        ${alarm.ended_row ? html`<span class="quiet">until ${moment(alarm.ended)}</span>` : html`<span class="bad">still standing</span>`}
      </td>
      <td dir="auto">${alarm.silence || Object.values(alarm.causes).join(", ")}${alarm.severity > 1 && html`<span class="bad">, and it got worse</span>`}</td>
      <td dir="auto">${alarm.action.replaceAll("_", " ")} ${alarm.hypothesis && html`<span class="quiet">(${alarm.hypothesis.replaceAll("_", " ")})</span>`}</td>
    </tr>`)}</tbody>
  </table>`;
}

function Hypotheses({ status: { beliefs, dormant, silent } }) {
  if (silent) return html`<${Empty}>Nothing can be told while nothing arrives.<//>`;
  const ranked = Object.entries(beliefs).sort(([, a], [, b]) => b - a);
  return html`<table><tbody>
      ${ranked.slice(0, MOST_HYPOTHESES).map(([name, share]) => html`<tr>
        <th dir="auto">${name} ${dormant.includes(name) && html`<span class="quiet">ruled out for now</span>`}</th>
        <td class="wide"><${Bar} share=${share} /></td>
        <td class="figure">${percent(share)}</td>
      </tr>`)}
    </tbody></table>
    ${ranked.length > MOST_HYPOTHESES && html`<p class="quiet">${whole(ranked.length - MOST_HYPOTHESES)} more are less likely.</p>`}`;
}
