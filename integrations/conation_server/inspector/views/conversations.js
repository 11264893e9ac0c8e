// Finding conversations, and reading one.

import { useData } from "../api.js";
import { Transcript } from "../conversation/transcript.js";
import { count, time } from "../format.js";
import { Badge, Empty, Loaded } from "../parts.js";
import { link } from "../place.js";
import { html } from "../preact.js";

export const title = "Conversations";
export const order = 20;

export default function Conversations({ place }) {
  const row = ({ session, user, updated_at, turns, action, goal }) => html`
    <a class="conversation" href=${link({ session })} aria-current=${session === place.session}>
      <span class="line"><b>${user}</b><span class="quiet">${time(updated_at)}</span></span>
      <span class="line"><span class="quiet">${session}</span><span class="quiet">${count(turns, "turn")}</span></span>
      <span>${action && html`<${Badge} action=${action} />`} ${goal}</span>
    </a>`;
  return html`
    <div id="found"><${Loaded} of=${useData("sessions")}>${(found) => found.map(row)}<//></div>
    ${place.session || place.decision
      ? html`<${Transcript} key=${place.session} place=${place} />`
      : html`<${Empty}>Pick a conversation to see why the agent did what it did.<//>`}`;
}
