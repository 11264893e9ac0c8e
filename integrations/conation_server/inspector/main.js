// The shell: signing in, the tabs, and the view that the address names.
//
// Each file in views/ is a view. It exports `title`, `order`, perhaps `plugin` (it shows only when that plugin is on),
// and by default a component, which is given `place` and `agent`. A stylesheet in views/ is loaded too.

import { storedKey, storeKey, useData } from "./api.js";
import { Empty, focused, Loaded, Problem, submitted } from "./parts.js";
import { go, link, usePlace } from "./place.js";
import { html, render, useErrorBoundary, useState } from "./preact.js";

const HOME = "conversations";

function Page({ views, styles }) {
  const place = usePlace();
  const [key, setKey] = useState(storedKey);
  const signIn = (entered) => (storeKey(entered), setKey(entered));
  // Another key or tenant starts afresh, so that nothing of the last one stays on show.
  const identity = JSON.stringify([key, place.tenant]);
  return html`
    ${styles.map((file) => html`<link rel="stylesheet" href="inspector/views/${file}" />`)}
    <${Tenant} key=${identity} views=${views} place=${place} hasKey=${Boolean(key)} signIn=${signIn} />`;
}

function Tenant({ views, place, hasKey, signIn }) {
  const loading = useData("agent");
  const agent = loading.data;
  const name = place.view ?? HOME;
  const isShutOut = loading.error?.code === "unknown_key" || (agent?.role && agent.role !== "admin");
  const offered = agent && !isShutOut ? views.filter(({ plugin }) => !plugin || agent.plugins.includes(plugin)) : [];
  const view = offered.find((each) => each.name === name);
  const tab = (each) => html`<a href=${link({ view: each.name })} aria-current=${each === view ? "page" : null}>${each.title}</a>`;
  const shown = () => {
    if (hasKey && place.tenant && place.tenant !== agent.tenant)
      return html`<${Empty}>Not found: this link is for another tenant. <a href="#">Open ${agent.tenant}</a><//>`;
    if (!view) return html`<${Empty}>Not found: there is no such view.<//>`;
    return html`<${View} key=${name} view=${view} place=${place} agent=${agent} />`;
  };
  return html`
    <header>
      <img src="inspector/icon.svg" alt="" width="22" height="22" />
      <h1>Conation</h1>
      <span id="agent" class="quiet">${agent && !isShutOut && `${agent.name} · ${agent.tenant}`}</span>
      <nav aria-label="Views">${offered.map(tab)}</nav>
      ${hasKey && !isShutOut && html`<button onClick=${() => signIn("")}>Sign out</button>`}
      ${agent && !hasKey && html`<${TenantForm} place=${place} />`}
    </header>
    <main id=${view?.name} class="view">
      ${isShutOut
        ? html`<${SignIn} signIn=${signIn} refusal=${hasKey && (agent ? "That is not an admin key." : "That key is not known.")} />`
        : html`<${Loaded} of=${loading}>${shown}<//>`}
    </main>`;
}

function View({ view, place, agent }) {
  const [error, retry] = useErrorBoundary(reportError);
  return error ? html`<${Problem} error=${error} retry=${retry} />` : html`<${view.default} place=${place} agent=${agent} />`;
}

const TenantForm = ({ place }) => html`
  <form class="row" onSubmit=${submitted(({ tenant }) => go({ view: place.view, tenant }))}>
    <input id="tenant" name="tenant" aria-label="Tenant" placeholder="Tenant" defaultValue=${place.tenant} />
    <button>Switch</button>
  </form>`;

const SignIn = ({ signIn, refusal }) => html`
  <form id="sign-in" class="card stack" onSubmit=${submitted(({ key }) => signIn(key.trim()))}>
    <h2>Sign in</h2>
    <label class="stack">
      Admin API key
      <input name="key" type="password" autocomplete="off" pattern="[ -~]+" required ref=${focused} />
    </label>
    <${Problem} error=${refusal && { message: refusal }} />
    <button class="primary">Sign in</button>
    <p class="quiet">The key is kept until you sign out or close this tab.</p>
  </form>`;

const files = await (await fetch("inspector/views.json")).json();
const load = async (file) => ({ name: file.replace(".js", ""), ...(await import(`./views/${file}`)) });
const views = await Promise.all(files.filter((file) => file.endsWith(".js")).map(load));
views.sort((a, b) => a.order - b.order);
render(html`<${Page} views=${views} styles=${files.filter((file) => file.endsWith(".css"))} />`, document.body);
