import { asked, grounds, shortfall, verdict } from "./decision.js";
import { button, h, isSend, sentence, toast } from "./dom.js";
import { appPrompt } from "./guard.js";
import { passageList } from "./sources.js";
import { given, worklist } from "./worklist.js";

export const queueView = (app) =>
  worklist(app, {
    path: "queue",
    verdict: "review",
    title: "Queue",
    blurb:
      app.state.guard === "shadow"
        ? "Replies that would have been withheld. In shadow mode the app got them all."
        : "Questions that the gate would not answer. The app that asked can fetch your answer.",
    waiting: "Waiting",
    done: "Done",
    empty: "Nothing is waiting. New abstentions appear here by themselves.",
    hints: [
      ["A", "write"],
      ["Esc", "stop writing"],
      ["D", "dismiss"],
    ],
    tag,
    detail,
  });

function tag({ review, decision }) {
  if (review?.status === "answered") return h("span.tag.good", "Answered");
  if (review) return h("span.tag", "Dismissed");
  const label = decision.score === null ? "Vetoed" : `Score ${decision.score.toFixed(2)}`;
  return h("span.tag.doubt", shortfall(decision) ?? label);
}

function detail(entry, { draft, settle }) {
  const { question, decision, review } = entry;
  const answer = () =>
    field.value.trim()
      ? settle({ answer: field.value }, "Answered.")
      : toast("Write an answer first.");
  const dismiss = () => settle({ answer: null }, "Dismissed.");
  const field = h("textarea", {
    rows: 3,
    value: draft.text,
    oninput: () => (draft.text = field.value),
    onkeydown: (event) => isSend(event) && !event.repeat && answer(),
  });
  const parts = [
    asked(question),
    verdict(decision),
    grounds(entry) || (question.answer && h("p.candidate.said", { dir: "auto" }, question.answer)),
    passageList(entry),
    appPrompt(question),
    review && given(review, sentence(review.status).slice(0, -1)),
    h("label", "Your answer", field),
    h(
      ".row.end",
      button("", "Dismiss", "D", dismiss),
      button(".primary", "Send answer", "Ctrl ↵", answer),
    ),
  ];
  return { parts, field, keys: { a: () => field.focus(), d: dismiss } };
}
