// The address's fragment names what is on show, so that links, Back and reloading work.

import { useEffect, useState } from "./preact.js";

export const currentPlace = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const parameters = (values) =>
  new URLSearchParams(Object.entries(values).filter(([, value]) => value || value === 0));

/** The address of a place, such as `{view: "review"}`, in the same tenant. */
export const link = (place) => `#${parameters({ tenant: currentPlace().tenant, ...place })}`;

export function go(place) {
  location.hash = link(place);
}

export function usePlace() {
  const [place, setPlace] = useState(currentPlace);
  useEffect(() => {
    const follow = () => setPlace(currentPlace());
    addEventListener("hashchange", follow);
    follow();
    return () => removeEventListener("hashchange", follow);
  }, []);
  return place;
}
