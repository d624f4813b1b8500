// The overview's card on the promise, and what its verdict rests on.

import { counted, h, limit, number, percent, table } from "./dom.js";

const MEASURES = {
  risk: "Wrong among answers",
  hr: "Wrong among all questions",
  cost: "Cost of a question",
};
const VERDICTS = {
  kept: ["good", "Promise kept", "Kept"],
  broken: ["bad", "Promise broken", "Broken"],
  undecided: ["", "Neither proved nor broken", "Undecided"],
};

export function promiseCard(figures, gate) {
  const { promise, evidence, estimate, verdict, basis, parts, model, threshold } = figures;
  const measure = evidence?.measure ?? "risk";
  const show = (value) => (measure === "cost" ? value.toPrecision(3) : percent(value, 1));
  let [tone, status] = VERDICTS[verdict] ?? ["", "No promise"];
  if (verdict === "undecided" && !figures.counted.questions) status = "Not audited yet";
  const audit = h("a", { href: `#audit/${gate.id}` }, "audit");
  return h(
    "section.card.stack.promise",
    h(".spread", h("h3", MEASURES[measure]), h(`span.tag.${tone}`, status)),
    estimate
      ? [measured(figures, show), interval(estimate, evidence, tone, show)]
      : h("p", "No estimate yet. Mark the ", audit, ", oldest first."),
    // The banner gives the basis of a break.
    verdict && verdict !== "broken" && estimate && h("p.basis", basis),
    parts.length > 0 && partTable(parts, show),
    h("p.said", promise ?? `${basis} Export their audit and label it to get one.`),
    h(
      "p.quiet",
      h("code", model),
      threshold !== null && !parts.length && ` answers from a score of ${+threshold.toFixed(3)}.`,
    ),
  );
}

function measured({ estimate, counted: tally, distinct, skipped, unjudged }, show) {
  const words = [
    `95% interval ${show(estimate.low)} to ${show(estimate.high)}`,
    `${number(tally.wrong)} wrong of ${counted(tally.answered, "answer")} ` +
      `to ${counted(tally.questions, "audited question")}` +
      (distinct === null ? "" : `, ${number(distinct)} distinct`),
    unjudged > 0 && `${number(unjudged)} that nobody could judge taken for wrong`,
    skipped > 0 && "only up to the first skipped item",
  ];
  return h(
    ".row",
    h("p.figure", show(estimate.value)),
    h("p.quiet", words.filter(Boolean).join(" · ")),
  );
}

function interval({ value, low, high }, evidence, tone, show) {
  const reach = 1.2 * Math.max(high, evidence?.bound ?? 0);
  const end = evidence?.measure === "cost" ? reach : Math.min(1, Math.ceil(reach * 10) / 10);
  const at = (point) => percent(point / end, 2);
  return h(
    `.interval.${tone}`,
    h(
      ".track",
      h(".band", { style: { left: at(low), width: at(high - low) } }),
      h(".point", { style: { left: at(value) } }),
      evidence && limit(at(evidence.bound), `promised ${show(evidence.bound)}`),
    ),
    h(".spread.quiet", h("span", "0"), h("span", show(end))),
  );
}

function partTable(parts, show) {
  const rows = parts.map(({ name, threshold, counted: tally, estimate, verdict }) => [
    h("span.said", name),
    +threshold.toFixed(3),
    `${number(tally.wrong)} of ${number(tally.answered)}`,
    estimate ? `${show(estimate.low)} to ${show(estimate.high)}` : "–",
    h(`span.tag.${VERDICTS[verdict][0]}`, VERDICTS[verdict][2]),
  ]);
  return table(".parts", ["Part", "Threshold", "Wrong of answers", "95% interval", "Verdict"], rows);
}
