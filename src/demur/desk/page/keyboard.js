// Tells shortcuts from typing, outside any box. Words typed there must never run as commands.

// Someone who has just typed a letter that is no shortcut is still typing.
const TYPING_MILLISECONDS = 1000;
let strayAt = -Infinity;

/** `view.write(key)` puts a key into its box, and `view.catches(key)` takes it first, if true. */
export function onKey(event, view, links) {
  const { key, timeStamp } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || key.length > 1) return;
  if (view.catches?.(key)) return event.preventDefault();
  const isTyping = timeStamp - strayAt < TYPING_MILLISECONDS;
  if (key === " " && !isTyping) return;
  const link = links[key - 1];
  const action = link ? () => link.click() : view.keys?.()[key.toLowerCase()];
  const isCapital = event.shiftKey && key !== key.toLowerCase();
  event.preventDefault();
  if (action && !isTyping && !isCapital) {
    // A key held down may move, and never gives a run of verdicts.
    if (!event.repeat || "jk".includes(key)) action(key);
  } else if (!view.write?.(key)) strayAt = timeStamp;
}
