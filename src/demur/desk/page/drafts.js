// What a reviewer has typed and not sent. It stays in this browser through reloads and restarts.

import { toast } from "./dom.js";

const PREFIX = "draft ";
const MILLISECONDS_KEPT = 30 * 86_400_000;
// Those that the browser had no room for.
const unstored = new Map();

for (const name of Object.keys(localStorage).filter((name) => name.startsWith(PREFIX))) {
  if (JSON.parse(localStorage[name]).at < Date.now() - MILLISECONDS_KEPT)
    localStorage.removeItem(name);
}

export function draftOf(path, entry) {
  const name = `${PREFIX}${path} ${entry.decision.id}`;
  const clear = () => (unstored.delete(name), localStorage.removeItem(name));
  return {
    clear,
    get: () => unstored.get(name) ?? JSON.parse(localStorage.getItem(name))?.text,
    set(text) {
      clear();
      try {
        if (text) localStorage.setItem(name, JSON.stringify({ text, at: Date.now() }));
      } catch {
        unstored.set(name, text);
        toast("This browser has no room for your draft. Send it before you reload.");
      }
    },
  };
}
