import { api } from "./api.js";
import { counted, dollars, fill, h, heading, limit, number, offerGates, percent } from "./dom.js";
import { exportCard } from "./export.js";
import { guardCard } from "./guard.js";
import { promiseCard } from "./promise.js";

const BINS = 20;

export function overviewView(app) {
  const gate = h("select", { ariaLabel: "Gate", onchange: refresh });
  const [body, spread, exporter] = [h(".stack"), h("section.card.stack.tight"), exportCard()];
  let [drawn, turn] = [null, 0];

  async function refresh() {
    const { gates } = app.state;
    offerGates(gate, gates);
    const chosen = gates.find(({ id }) => id === gate.value) ?? gates[0];
    gate.hidden = gates.length === 1;
    const mine = ++turn;
    const figures = await api(`gates/${chosen.id}`);
    if (mine !== turn || drawn === (drawn = JSON.stringify([figures, chosen]))) return;
    fill(
      body,
      figures.warnings.map((warning) => banner(warning, chosen)),
      tiles(figures, chosen),
      guardCard(figures),
      promiseCard(figures, chosen),
    );
    fill(spread, scores(figures));
    exporter.update(figures, chosen);
    lower.hidden = false;
  }

  const blurb = "How much the gate answers, and how often the audit finds it wrong.";
  const top = heading("Overview", blurb, gate);
  const lower = h(".pair", { hidden: true }, spread, exporter.node);
  // A changed mark, or an answer outside the audit, alters no count in the state.
  return { node: h(".stack", top, body, lower), refresh, followsEveryPoll: true };
}

function banner({ kind, message }, { id }) {
  return h(
    `p.banner.${kind === "broken" ? "bad" : "doubt"}`,
    { role: "alert" },
    message,
    kind === "skipped" && [" ", h("a", { href: `#audit/${id}` }, "Go to the skipped item")],
  );
}

function tiles({ traffic, coverage, sampled, unmarked, guard, reused }, { queued }) {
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
      `${number(failed)} failed, ${number(unparseable)} unreadable` +
        (reused ? `; ${number(reused)} more got a reviewer's earlier answer` : ""),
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
      `${number(queued)} queued; ${number(unmarked)} unmarked; ${number(sampled)} in the sample`,
    ),
    tile(
      guard ? "Cost of checking" : "Cost",
      unpriced && !cost ? "–" : dollars(cost),
      unpriced ? `${counted(unpriced, "question")} with no known price` : each,
    ),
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
  return [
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
      threshold !== null && limit(percent(threshold, 1), "threshold"),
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
  ];
}
