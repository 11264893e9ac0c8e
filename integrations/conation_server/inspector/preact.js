// Templates become nodes and text, so nothing that a user wrote is ever read as markup.

import htm from "./vendor/htm.js";
import { h } from "./vendor/preact.js";

export const html = htm.bind(h);
export { render } from "./vendor/preact.js";
export { useEffect, useErrorBoundary, useId, useLayoutEffect, useRef, useState } from "./vendor/hooks.js";
