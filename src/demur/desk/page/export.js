// The overview's card for downloading the audit as a run.

import { send } from "./api.js";
import { button, counted, fill, h } from "./dom.js";

/** It is made once, so that the date outlives each refresh of the figures. */
export function exportCard() {
  const [about, buttons] = [h(".stack"), h(".row")];
  const from = h("input", { type: "date" });
  const node = h(
    "section.card.stack",
    h("h3", "Export"),
    about,
    h("label", "Only requests from this day on", from),
    buttons,
  );

  function update({ unmarked, sampled, evidence, break_began }, { id, name }) {
    async function download(since) {
      const query = since ? `?${new URLSearchParams({ since })}` : "";
      const zip = await (await send(`gates/${id}/export${query}`)).blob();
      const href = URL.createObjectURL(zip);
      h("a", { href, download: `${name}-audit.zip` }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60000);
    }
    // With a time and no zone, a date is read as the reviewer's own midnight.
    const chosen = () => from.value && new Date(`${from.value}T00:00`).toISOString();
    const risk = evidence?.measure === "risk" ? evidence.bound : 0.1;
    fill(
      about,
      h(
        "p",
        `A run folder of ${counted(sampled, "audited question")}. `,
        unmarked > 0 && "Not all are marked yet; demur label asks for those it needs.",
      ),
      break_began &&
        h(
          "p",
          `The break began about ${new Date(break_began).toLocaleString()}. `,
          "Earlier requests would hide it from a new policy.",
        ),
      h(
        "pre",
        `demur ${unmarked ? "label" : "calibrate"} ${name}-audit -o new.json --max-risk ${risk}\n` +
          `demur report ${name}-audit -o report`,
      ),
    );
    const all = button(break_began ? "" : ".primary", "Download run", null, () =>
      download(chosen()),
    );
    fill(
      buttons,
      break_began &&
        button(".primary", "Download since the break", null, () => download(break_began)),
      Object.assign(all, { disabled: !sampled }),
    );
  }

  return { node, update };
}
