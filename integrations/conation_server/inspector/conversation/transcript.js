// The stored conversation that the address names, beside one of its decisions.

import { useData } from "../api.js";
import { Loaded } from "../parts.js";
import { go, link } from "../place.js";
import { html, useState } from "../preact.js";
import { Decision } from "./decision.js";
import { Timeline } from "./timeline.js";

export function Transcript({ place }) {
  // Another decision of the stretch that is on show needs no request.
  const [anchor, setAnchor] = useState(place.decision);
  const loading = useData("transcript", { session: place.session, decision: anchor });
  const isOnShow = loading.data?.entries.some((entry) => entry.decision.id === place.decision);
  if (anchor !== place.decision && !isOnShow) setAnchor(place.decision);
  const stretch = (decision, label) =>
    decision && html`<a href=${link({ ...place, decision })}>${label}</a>`;

  function shown({ session, user, entries, earlier, later }) {
    const named = entries.find((entry) => entry.decision.id === place.decision);
    const selected = named ?? entries.findLast((entry) => !entry.decision.idle) ?? entries.at(-1);
    const select = (entry) => go({ ...place, session, decision: entry.decision.id });
    return html`
      <section class="transcript" aria-label="Timeline">
        <div class="about">
          <h2 dir="auto">${user}</h2>
          <span class="quiet id">${session}</span>
          <div class="row">${stretch(earlier, "Earlier turns")} ${stretch(later, "Later turns")}</div>
        </div>
        <${Timeline} entries=${entries} selected=${selected} select=${select} />
      </section>
      <${Decision} entry=${selected} entries=${entries} select=${select} />`;
  }
  return html`<${Loaded} of=${loading}>${shown}<//>`;
}
