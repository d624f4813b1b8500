// What the page says of a guarded app.

import { h, number, table } from "./dom.js";

export const UNCHECKED = {
  tool_calls: "Only tool calls",
  no_claims: "Nothing stated",
  structured_output: "Structured output",
  no_sources: "No sources",
};

export const wasSentAnyway = ({ outcome, guard }) => outcome === "abstained" && guard?.shadow;

export function appPrompt({ app }) {
  if (!app?.prompt) return null;
  const summary = h("summary", "The app's prompt for ", h("code", app.model));
  return h("details", summary, h(".passage.said", app.prompt));
}

export function guardCard({ guard }) {
  if (!guard) return null;
  const isShadow = guard.mode === "shadow";
  const withheld = isShadow ? "Would have been withheld" : "Withheld";
  const row = ({ kind, passed, declined }) => [UNCHECKED[kind], number(passed), number(declined)];
  return h(
    "section.card.pair.guard",
    h(
      "",
      h("h3", withheld),
      h("p.figure", number(guard.withheld)),
      h(
        "p.quiet",
        isShadow ? "In shadow mode the app gets every reply. " : "The app got the abstention. ",
        h("a", { href: "#queue" }, "Read them in the queue."),
      ),
    ),
    guard.unchecked.length
      ? table("", ["Could not be checked", "Passed", withheld], guard.unchecked.map(row))
      : h("", h("h3", "Could not be checked"), h("p.figure", "0")),
  );
}
