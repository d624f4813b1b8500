import { api, send } from "./api.js";
import { button, counted, dollars, fill, h, number, percent } from "./dom.js";
import { guardCard } from "./guard.js";

const MEASURES = {
  risk: "Wrong among answers",
  hr: "Wrong among all questions",
  cost: "Cost of a question",
};
const BINS = 20;

export function overviewView(app) {
  const gate = h("select", { ariaLabel: "Gate", onchange: refresh });
  const body = h(".stack");

  async function refresh() {
    const { gates } = app.state;
    const chosen = gates.find(({ id }) => id === gate.value) ?? gates[0];
    const option = ({ id, name, served }) =>
      h("option", { value: id }, served ? name : `${name} (${id.slice(0, 6)}, not served here)`);
    if (gate.length !== gates.length) fill(gate, gates.map(option)).value = chosen.id;
    gate.hidden = gates.length === 1;
    const figures = await api(`gates/${chosen.id}`);
    if (gate.value !== chosen.id) return;
    fill(
      body,
      figures.warnings.map(({ kind, message }) =>
        h(`p.banner.${kind === "broken" ? "bad" : "doubt"}`, { role: "alert" }, message),
      ),
      tiles(figures, chosen),
      guardCard(figures),
      promise(figures),
      h(".pair", scores(figures), exporter(figures, chosen)),
    );
  }

  const blurb = "How much the gate answers, and how often the audit finds it wrong.";
  const heading = h("header.spread", h("", h("h1", "Overview"), h("p.quiet", blurb)), gate);
  return { node: h(".stack", heading, body), refresh };
}

function tiles({ traffic, coverage, sampled, unmarked, guard }, { queued }) {
  const { answered, abstained, unparseable, failed, cost, unpriced } = traffic;
  const all = answered + abstained + unparseable + failed;
  const tile = (label, value, note) =>
    h(".card.tile", h("h3", label), h("p.figure", value), h("p.quiet", note));
  const priced = all - unpriced;
  const each = priced
    ? `${dollars((1000 * cost) / priced)} for 1,000 questions`
    : "No questions yet";
  return h(
    ".tiles",
    tile(
      guard ? "Checks" : "Questions",
      number(all),
      `${number(failed)} failed, ${number(unparseable)} unreadable`,
    ),
    tile(
      "Coverage",
      coverage === null ? "–" : percent(coverage),
      guard
        ? `${number(answered)} passed, ${number(abstained)} did not`
        : `${number(answered)} answered, ${number(abstained)} abstained`,
    ),
    tile(
      "Waiting for people",
      number(queued + unmarked),
      `${number(queued)} queued; ${number(unmarked)} of ${number(sampled)} sampled unmarked`,
    ),
    tile(
      guard ? "Cost of checking" : "Cost",
      unpriced && !cost ? "–" : dollars(cost),
      unpriced ? `${counted(unpriced, "question")} with no known price` : each,
    ),
  );
}

function promise({ promise, evidence, estimate, counted: tally, warnings, model, threshold }) {
  const measure = evidence?.measure ?? "risk";
  const show = (value) => (measure === "cost" ? value.toPrecision(3) : percent(value, 1));
  let [tone, status] = ["", estimate ? "Neither proved nor broken" : "Not audited yet"];
  if (!evidence) status = "No promise";
  if (evidence && estimate?.high <= evidence.bound) [tone, status] = ["good", "Promise kept"];
  if (warnings.some(({ kind }) => kind === "broken")) [tone, status] = ["bad", "Promise broken"];
  const basis =
    `${number(tally.wrong)} wrong of ${counted(tally.answered, "answer")} ` +
    `to ${counted(tally.questions, "audited question")}`;
  return h(
    "section.card.stack",
    h(".spread", h("h3", MEASURES[measure]), h(`span.tag.${tone}`, status)),
    estimate
      ? [
          h(
            ".row",
            h("p.figure", show(estimate.value)),
            h("p.quiet", `95% interval ${show(estimate.low)} to ${show(estimate.high)} · ${basis}`),
          ),
          interval(estimate, evidence, tone, show),
        ]
      : h(
          "p",
          "No estimate yet. Mark the ",
          h("a", { href: "#audit" }, "audit"),
          ", oldest first.",
        ),
    h(
      "p",
      promise ?? "No policy covers these questions. Export their audit and calibrate to get one.",
    ),
    h(
      "p.quiet",
      h("code", model),
      threshold !== null && ` answers from a score of ${+threshold.toFixed(3)}.`,
    ),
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
      evidence &&
        h(
          ".limit",
          { style: { left: at(evidence.bound) } },
          h("span", `promised ${show(evidence.bound)}`),
        ),
    ),
    h(".spread.quiet", h("span", "0"), h("span", show(end))),
  );
}

function histogram(all) {
  const bins = Array(BINS).fill(0);
  for (const score of all) {
    if (score !== null) bins[Math.min(BINS - 1, Math.floor(score * BINS + 1e-9))] += 1 / all.length;
  }
  return bins;
}

function scores({ first_scores, recent_scores, threshold }) {
  const [first, recent] = [first_scores, recent_scores].map(histogram);
  const tallest = Math.max(...first, ...recent) || 1;
  const bar = (kind, share) => h(`.${kind}`, { style: { height: percent(share / tallest, 1) } });
  const vetoed = recent_scores.filter((score) => score === null).length;
  return h(
    "section.card.stack.tight",
    h("h3", "Scores"),
    h(
      ".histogram",
      recent.map((share, bin) =>
        h(
          ".bin",
          { title: `From ${bin / BINS}: ${percent(share)}` },
          first_scores.length > 0 && bar("first", first[bin]),
          bar("recent", share),
        ),
      ),
      threshold !== null &&
        h(".limit", { style: { left: percent(threshold, 1) } }, h("span", "threshold")),
    ),
    h(".spread.quiet", h("span", "0"), h("span", "0.5"), h("span", "1")),
    h(
      "p.row.quiet",
      h(
        "span.key.recent",
        `Latest ${recent_scores.length}`,
        vetoed > 0 && ` (${vetoed} with no score)`,
      ),
      first_scores.length > 0 && h("span.key.first", `First ${first_scores.length}`),
    ),
  );
}

function exporter({ counted: tally, sampled, evidence }, { id, name }) {
  async function download() {
    const zip = await (await send(`gates/${id}/export`)).blob();
    const href = URL.createObjectURL(zip);
    h("a", { href, download: `${name}-audit.zip` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  }
  const leftOut = sampled - tally.questions;
  const risk = evidence?.measure === "risk" ? evidence.bound : 0.1;
  return h(
    "section.card.stack",
    h("h3", "Export"),
    h(
      "p",
      `A run folder of ${counted(tally.questions, "audited question")}. `,
      leftOut > 0 && `It stops at the oldest unmarked item, which leaves out ${number(leftOut)}.`,
    ),
    h(
      "pre",
      `demur report ${name}-audit -o report\ndemur calibrate ${name}-audit -o new.json --max-risk ${risk}`,
    ),
    h(
      ".row",
      Object.assign(button(".primary", "Download run", null, download), {
        disabled: !tally.questions,
      }),
    ),
  );
}
