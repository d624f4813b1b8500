import { api } from "./api.js";
import { askView } from "./ask.js";
import { auditView } from "./audit.js";
import { fill, h, number, sentence, toast } from "./dom.js";
import { overviewView } from "./overview.js";
import { queueView } from "./queue.js";

// A view is {node, keys?, refresh?, show?}. Each is made once, so that drafts outlive a change of
// view. An address such as #audit/ID shows it one gate.
const VIEWS = { ask: askView, queue: queueView, audit: auditView, overview: overviewView };
const POLL_MILLISECONDS = 5000;
const [main, nav, reviewer] = ["main", "nav", "#reviewer"].map((s) => document.querySelector(s));
const made = {};
let view = null;

const app = {
  state: null,
  poll,
  reviewer() {
    if (reviewer.value.trim()) return reviewer.value;
    toast("Give your name first. It is stored with each of your verdicts.");
    reviewer.focus();
    return null;
  },
};

async function poll() {
  const before = JSON.stringify(app.state);
  app.state = await api("state");
  for (const pile of ["queued", "unmarked"]) {
    const count = app.state.gates.reduce((sum, gate) => sum + gate[pile], 0);
    document.getElementById(pile).textContent = count ? number(count) : "";
  }
  if (JSON.stringify(app.state) !== before || view?.followsEveryPoll) await view?.refresh?.();
}

async function route() {
  const linked = new URLSearchParams(location.hash.slice(1)).get("key");
  if (linked) {
    sessionStorage.setItem("key", linked);
    history.replaceState(null, "", location.pathname);
  }
  if (!sessionStorage.getItem("key")) return signIn();
  if (!app.state) await poll();
  // A guard's questions come from its app.
  nav.firstElementChild.hidden = Boolean(app.state.guard);
  const offered = Object.keys(VIEWS).filter((name) => !(app.state.guard && name === "ask"));
  const first = app.state.guard ? "overview" : "ask";
  const [asked, gate] = location.hash.slice(1).split("/");
  const name = offered.includes(asked) ? asked : first;
  nav.hidden = reviewer.hidden = false;
  for (const link of nav.children) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  view = made[name] ??= VIEWS[name](app);
  fill(main, view.node);
  await (gate && view.show ? view.show(gate) : view.refresh?.());
}

function signIn(problem) {
  view = app.state = null;
  sessionStorage.removeItem("key");
  nav.hidden = reviewer.hidden = true;
  const key = h("input", { type: "password", required: true, pattern: "[ -~]+" });
  const onsubmit = (event) => {
    event.preventDefault();
    sessionStorage.setItem("key", key.value);
    route();
  };
  const form = h(
    "form.card.stack.sign-in",
    { onsubmit },
    h("h1", "Sign in to review"),
    h("p.quiet", "Give this server's DEMUR_REVIEW_KEY, or open the link that it printed."),
    problem && h("p.banner.bad", { role: "alert" }, problem),
    h("label", "Review key", key),
    h("button.primary", "Sign in"),
  );
  fill(main, form);
  key.focus();
}

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  if (event.reason.status === 401) signIn("That key was not accepted.");
  else toast(sentence(event.reason.message));
});

addEventListener("keydown", (event) => {
  if (event.target.matches("input, textarea, select")) {
    const done = event.key === "Escape" || (event.key === "Enter" && event.target === reviewer);
    if (done) event.target.blur();
    return;
  }
  if (!view || event.ctrlKey || event.metaKey || event.altKey) return;
  const link = nav.querySelectorAll("a:not([hidden])")[event.key - 1];
  const action = link ? () => link.click() : view.keys?.()[event.key.toLowerCase()];
  if (!action) return;
  event.preventDefault();
  // A key held down may move, and never gives a run of verdicts.
  if (!event.repeat || "jk".includes(event.key)) action();
});

reviewer.value = localStorage.getItem("reviewer") ?? "";
reviewer.oninput = () => localStorage.setItem("reviewer", reviewer.value);
addEventListener("hashchange", route);
setInterval(() => view && !document.hidden && poll(), POLL_MILLISECONDS);
route();
