// A list of entries beside the one in hand. The queue and the audit are both one of these.

import { api } from "./api.js";
import { button, fill, h, kbd, toast, when } from "./dom.js";

/**
 * `pile` gives the words, `tag(entry)` for the list, and `detail(entry, work)`, which returns
 * {parts, keys, field}. `work` holds the entry's `draft`, and `settle(verdict, message)`.
 */
export function worklist(app, pile) {
  const [tools, list, detail] = [h(".row"), h("ul.entries"), h("article.card.stack.detail")];
  const drafts = new Map();
  const gate = h(
    "select",
    { ariaLabel: "Gate", onchange: restart },
    h("option", { value: "" }, "All gates"),
  );
  let entries = [];
  let [current, inHand, lastSettled] = [null, null, null];
  let [done, more, busy] = [false, false, false];
  // Counts loads and verdicts, so that a slow reply never replaces newer knowledge.
  let turn = 0;

  async function load(past) {
    const query = new URLSearchParams({ done, gate: gate.value, ...(past && { past }) });
    const mine = ++turn;
    const page = await api(`${pile.path}?${query}`);
    if (mine !== turn) return;
    const kept = past ? entries : [current].filter(Boolean);
    const byNumber = new Map([...page.entries, ...kept].map((entry) => [entry.number, entry]));
    entries = [...byNumber.values()].sort((a, b) => (a.number - b.number) * (done ? -1 : 1));
    more = page.more;
    if (current) drawList();
    else select(entries[0]);
  }

  function restart() {
    [entries, current, inHand] = [[], null, null];
    fill(detail);
    return load();
  }

  function select(entry, notice) {
    current = entry ?? null;
    inHand = null;
    drawList();
    if (!current) return fill(detail, h("p.empty", done ? "Nothing is done yet." : pile.empty));
    const { id } = entry.decision;
    if (!drafts.has(id)) drafts.set(id, { text: entry[pile.verdict]?.answer ?? "" });
    inHand = pile.detail(entry, { draft: drafts.get(id), settle });
    const name = app.state.gates.find((gate) => gate.id === entry.ledger)?.name;
    const meta = h(".row.quiet", pile.tag(entry), when(entry.at), name && `· ${name}`);
    fill(detail, notice && h("p.banner.doubt", { role: "alert" }, notice), meta, inHand.parts);
    const row = list.querySelector("[aria-current]");
    list.scrollTop = row.offsetTop - list.clientHeight / 2 + row.clientHeight / 2;
  }

  function drawList() {
    const tab = (label, shows) =>
      h(
        "button",
        { ariaPressed: done === shows, onclick: () => ((done = shows), restart()) },
        label,
      );
    for (const { id, name, served } of app.state.gates) {
      if (![...gate.options].some((option) => option.value === id))
        gate.append(h("option", { value: id }, served ? name : `${name} (${id.slice(0, 6)})`));
    }
    gate.hidden = gate.length <= 2;
    fill(tabs, tab(pile.waiting, false), tab(pile.done, true));
    const row = (entry) =>
      h(
        "button",
        { ariaCurrent: entry === current ? "true" : null, onclick: () => select(entry) },
        h("span.excerpt", (entry.question.text || entry.question.answer).slice(0, 200)),
        h("span.row.quiet", pile.tag(entry), when(entry.at)),
      );
    const rest = more && button(".more", "Show more", null, () => load(entries.at(-1).number));
    fill(
      list,
      [...entries.map(row), rest].filter(Boolean).map((node) => h("li", node)),
    );
  }

  async function settle(verdict, message) {
    const [entry, reviewer] = [current, app.reviewer()];
    if (busy || !reviewer) return;
    const wasTyping = document.activeElement === inHand.field;
    const replace = entry[pile.verdict] !== null;
    busy = true;
    try {
      lastSettled = await api(`${pile.path}/${entry.decision.id}`, {
        ...verdict,
        reviewer,
        replace,
      });
    } catch (error) {
      if (error.status !== 409) throw error;
      Object.assign(entry, error.body.entry);
      return select(entry, `${error.message}, so yours was not saved.`);
    } finally {
      busy = false;
    }
    turn++;
    Object.assign(entry, lastSettled);
    const place = entries.indexOf(entry);
    if (!done) entries = entries.filter((other) => other !== entry);
    if (current === entry) select(entries[place] ?? entries.at(-1));
    else drawList();
    // Someone who types on must not find their letters taken for shortcuts.
    if (wasTyping) inHand?.field?.focus();
    toast(`${message} Press U to change it.`);
    await app.poll();
  }

  function step(by) {
    const next = entries[entries.indexOf(current) + by];
    if (next) select(next);
    else if (by > 0 && more) load(entries.at(-1).number);
  }

  function reopen() {
    if (!lastSettled) return;
    entries = [lastSettled, ...entries.filter((entry) => entry.number !== lastSettled.number)];
    select(lastSettled);
  }

  const tabs = h(".tabs");
  const hints = [
    ["J", "next"],
    ["K", "previous"],
    ...pile.hints,
    ["U", "change the last"],
    [app.state.guard ? "1–3" : "1–4", "views"],
  ];
  const node = h(
    ".stack",
    h(
      "header.spread",
      h("", h("h1", pile.title), h("p.quiet", pile.blurb)),
      fill(tools, gate, tabs),
    ),
    h(".work", list, detail),
    h(
      "p.hints.quiet",
      hints.map(([key, meaning]) => h("span", kbd(key), meaning)),
    ),
  );
  const keys = () => ({ j: () => step(1), k: () => step(-1), u: reopen, ...inHand?.keys });

  /** The oldest item that waits at one gate. */
  function show(id) {
    drawList();
    [gate.value, done] = [id, false];
    return restart();
  }

  return { node, keys, show, refresh: () => load() };
}

/** Who gave a verdict, and any answer that came with it. */
export function given(verdict, what) {
  return h(
    ".given",
    h("p.quiet", `${what} by ${verdict.reviewer}, `, when(verdict.at)),
    verdict.answer && h("p.said", verdict.answer),
  );
}
