// Tells the server which item this tab has open, so that other reviewers are led past it.

import { api } from "./api.js";

// A tab that was left open must not hold its item all day.
const IDLE_MILLISECONDS = 10 * 60_000;
let lastActive = Date.now();
for (const type of ["keydown", "pointerdown", "wheel"])
  addEventListener(type, () => (lastActive = Date.now()), { capture: true, passive: true });

export const tab = crypto.getRandomValues(new Uint32Array(4)).join("x");
export const isIdle = () => Date.now() - lastActive > IDLE_MILLISECONDS;

/** Opens the first of `ids` that nobody else has. Gives {id, open_by}, or null if that failed. */
export function claim(app, path, ids) {
  const body = { tab, ids, reviewer: app.name() || null };
  return api(`presence/${path}`, body, { keepalive: true }).catch(() => null);
}
