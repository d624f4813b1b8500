// The parts of a decision that several views show.

import { counted, dollars, h, number, percent, sentence } from "./dom.js";

const OUTCOMES = {
  answered: ["good", "Answered"],
  abstained: ["doubt", "Abstained"],
  unparseable: ["bad", "Unreadable reply"],
  failed: ["bad", "Failed"],
};

export function outcomeTag({ outcome }) {
  const [tone, label] = OUTCOMES[outcome];
  return h(`span.tag.${tone}`, label);
}

/** The question as the model saw it. */
export function asked({ text, options, passages, system, history }) {
  const context = [
    ...(system ? [["System message", system]] : []),
    ...history.map(([role, words]) => [role === "user" ? "User" : "Assistant", words]),
    ...passages.map((words, place) => [`Passage ${place + 1}`, words]),
  ];
  return [
    context.length > 0 &&
      h(
        "details.context",
        { open: true },
        h("summary", "Context"),
        h(
          "dl",
          context.map(([label, words]) => [h("dt", label), h("dd.said", words)]),
        ),
      ),
    h("h2.question.said", { dir: "auto" }, text || "An answer with no question"),
    options.length > 0 &&
      h(
        "ol.options",
        { type: "A" },
        options.map((o) => h("li.said", o)),
      ),
  ];
}

export function verdict(decision) {
  const { score, threshold, reason, certified, notes } = decision;
  const gauge =
    score !== null &&
    threshold !== null &&
    h(
      `.meter.large.${OUTCOMES[decision.outcome][0]}`,
      { title: `Score ${score.toFixed(2)}; the threshold is ${threshold.toFixed(2)}` },
      h(".level", { style: { width: percent(score, 1) } }),
      h(".limit", { style: { left: percent(threshold, 1) } }),
    );
  return h(
    ".stack.tight",
    h(".row", outcomeTag(decision), certified && h("span.tag", "Certified"), sentence(reason)),
    gauge,
    notes.map((note) => h("p.quiet", sentence(note))),
  );
}

function sentenceRow({ text, score, supported, reason, citations }) {
  const place = ({ source, url, page, passage }) =>
    `${source ?? url ?? `Passage ${passage + 1}`}${page === null ? "" : `, page ${page}`}: `;
  return h(
    `li.claim.${supported === false ? "weakest" : ""}`,
    h(
      "",
      h(
        ".row.quiet",
        score === null && h("span.tag", "Not checked"),
        supported === false && h("span.tag.bad", "Unsupported"),
        reason && h("span.said", sentence(reason)),
      ),
      h("p.said", { dir: "auto" }, text),
      citations.map((one) => h("blockquote.said", place(one), one.text)),
    ),
    score !== null && h(".rating", h("strong", percent(score))),
  );
}

export function claims({ claims, sentences, outcome, cause }) {
  if (sentences?.length) {
    const rows = h("ul.claims", sentences.map(sentenceRow));
    return h("section.stack.tight", h("h3", "The answer, sentence by sentence"), rows);
  }
  if (!claims.length) return null;
  const ratings = claims.map((claim) => claim.confidence);
  const blamed = cause === "critical_claims" ? claims.filter((c) => c.role === "critical") : claims;
  const lowest = Math.min(...blamed.map((claim) => claim.confidence));
  // Where all are rated alike and high, the doubt lay elsewhere, and the reason says where.
  const standsOut = lowest < Math.max(...ratings) || lowest < 0.9;
  const isWeakest = (claim) =>
    outcome === "abstained" && standsOut && blamed.includes(claim) && claim.confidence === lowest;
  return h(
    "section.stack.tight",
    h("h3", "What it needed to know, and what it claims"),
    h(
      "ul.claims",
      claims.map((claim) => claimRow(claim, isWeakest(claim))),
    ),
  );
}

function claimRow({ need, claim, role, confidence, accepted, quote, supported }, weakest) {
  return h(
    `li.claim.${weakest ? "weakest" : ""}`,
    h(
      "",
      h(
        ".row.quiet",
        h("span.said", need),
        weakest && h("span.tag.doubt", "Weakest claim"),
        role && h("span.tag", role),
        supported === false && h("span.tag.bad", "Not in the passages"),
        !accepted && h("span.tag", "Not used"),
      ),
      h("p.said", { dir: "auto" }, claim),
      supported && quote && h("blockquote.said", quote),
    ),
    h(
      ".rating",
      h("strong", percent(confidence)),
      h(`.meter.${weakest ? "doubt" : ""}`, h(".level", { style: { width: percent(confidence) } })),
    ),
  );
}

export function small({ usage, id }) {
  const tokens = `${number(usage.input_tokens + usage.output_tokens)} tokens`;
  const cost = usage.cost === null ? "price unknown" : dollars(usage.cost);
  return h("p.quiet", `${counted(usage.calls, "call")} · ${tokens} · ${cost} · `, h("code", id));
}
