// The live page: it follows the address, keeps asking for news, and draws what it knows.

import { Refusal, ask, key, repeat } from "./client.js";
import { h, patch } from "./dom.js";
import { cancelForm, keyForm, guidanceForms, startForm } from "./forms.js";
import { Choices, badge } from "./parts.js";
import { runView } from "./run.js";
import { RunList } from "./runs.js";
import { Story } from "./story.js";
import { oneLine, reasonOf, status } from "./words.js";

const BUSY = 700; // milliseconds between questions about a run that is working
const IDLE = 3000;

const choices = new Choices(draw);
const list = new RunList(() => refreshList());
const troubles = new Map();
let followed = null; // the run in the address
let locked = null; // set while the server wants a key
let leaving = false;

function address() {
  const [, place, run, tab] = location.hash.split("/");
  return { place, run: place === "runs" && /^[\w.:-]+$/.test(run ?? "") ? run : null, tab };
}

function arrive() {
  if (location.hash.startsWith("#key=")) {
    const given = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("key");
    history.replaceState(null, "", "#/");
    unlock(given);
  }
  const { run } = address();
  if (run !== (followed?.id ?? null)) {
    const fresh = { story: new Story(), choices: new Choices(draw), compared: new Map() };
    followed = run && { id: run, ...fresh };
    refreshRun();
  }
  draw();
}

function unlock(given) {
  if (key.get() && key.get() !== given) return changeKey(given);
  key.set(given);
  locked = null;
  refresh();
}

/** The page is loaded again, so that nothing of the last key's is left in it or on its way. */
function changeKey(next) {
  leaving = true;
  patch(document.getElementById("page"));
  key.forget();
  if (next) key.set(next);
  else history.replaceState(null, "", "#/");
  location.reload();
}

function refresh() {
  refreshList();
  refreshRun();
}

/** Do a step of keeping up to date. A failure is shown, and mended by the next success. */
async function tryTo(name, step) {
  if (locked) return;
  const offered = key.get();
  try {
    await step();
    troubles.delete(name);
  } catch (error) {
    if (!(error instanceof Refusal)) reportError(error);
    if (error.status !== 401) troubles.set(name, error.message);
    else if (offered === key.get()) locked = { refused: Boolean(offered) };
  }
  draw();
}

async function readRun(following) {
  const { id, story } = following;
  try {
    const before = story.run?.status;
    const news = await ask(`runs/${id}?after=${story.position}`);
    Object.assign(following, { missing: null, unstarted: news.unstarted });
    if (news.run) story.take(news);
    if (before !== story.run?.status) refreshList();
  } catch (error) {
    if (error.status !== 404) throw error;
    following.missing = error.message;
  }
}

function compare(position, against) {
  const { id, compared } = followed;
  const path = `runs/${id}/changes?attempt=${position}&against=${against}`;
  if (!compared.has(path)) {
    compared.set(path, null);
    const failed = (error) => {
      setTimeout(() => compared.delete(path), IDLE);
      return { error: error.message };
    };
    ask(path)
      .catch(failed)
      .then((found) => compared.set(path, found))
      .then(draw);
  }
  return compared.get(path);
}

function content() {
  const { place, tab } = address();
  if (place === "new") return startForm(choices, (run) => (location.hash = `/runs/${run}`));
  if (!followed) return welcome();
  const { id, story, missing, unstarted } = followed;
  if (missing) return notice(missing);
  if (unstarted) {
    const cancel = cancelForm(unstarted, followed.choices, refresh);
    const { task, reason } = unstarted;
    return notice(h("strong", oneLine(task)), badge(unstarted), reason || reasonOf(unstarted), cancel);
  }
  if (!story.run) return null;
  return runView(story, followed.choices, {
    tab,
    compare,
    link: (name) => `#/runs/${id}/${name}`,
    runLink: (run) => `#/runs/${run}`,
    action: cancelForm(story.run, followed.choices, refresh),
    form: guidanceForms(story.run, followed.choices, refresh),
  });
}

const notice = (...text) => h("div.notice", text.map((each) => each && h("div", each)));

function welcome() {
  if (!list.runs) return null;
  const start = h("a", { href: "#/new" }, "Start one here");
  return list.runs.length || list.narrowed
    ? notice("Choose a run from the list.")
    : notice(
        h("strong", "No runs yet"),
        [start, ", or in a terminal. Each shows here as it works."],
        h("code", 'iterant iterate "Write a tagline for a bakery | under 12 words"'),
      );
}

function frame() {
  const skip = () => document.querySelector("main").focus();
  const [trouble] = troubles.values();
  return h(
    "div.frame",
    { class: address().place && "chosen" },
    h("button.button.skip", { type: "button", onclick: skip }, "Skip the list of runs"),
    h(
      "header.top",
      h("a.brand", { href: "#/" }, h("img", { src: "icon.svg", alt: "" }), "iterant"),
      h("a.link.back", { href: "#/" }, "All runs"),
      key.get() && h("button.link", { type: "button", onclick: () => changeKey() }, "Sign out"),
      h("a.button", { href: "#/new" }, "New run"),
    ),
    h("nav.runs", { "aria-label": "Runs" }, list.view(followed?.id)),
    h("main", { key: followed?.id ?? address().place, tabindex: -1 }, content()),
    trouble && h("p.trouble", { role: "alert" }, `${trouble} Trying again…`),
  );
}

function draw() {
  if (leaving) return;
  const run = followed?.story.run;
  document.title = run ? `${status(run).label}: ${oneLine(run.task).slice(0, 80)}` : "iterant";
  const view = locked ? keyForm(choices, locked.refused, unlock) : frame();
  const focused = document.activeElement;
  patch(document.getElementById("page"), view);
  // Where the focus was on a form that has now gone, the keyboard goes on from the run.
  const lost = !focused.isConnected && document.activeElement === document.body;
  if (lost) document.querySelector("main").focus({ preventScroll: true });
}

const refreshList = repeat(async () => {
  await tryTo("list", () => list.load());
  return IDLE;
});
const refreshRun = repeat(async () => {
  await tryTo("run", () => followed && readRun(followed));
  const { status } = followed?.unstarted ?? followed?.story.run ?? {};
  return status === "running" || status === "queued" ? BUSY : IDLE;
});
addEventListener("hashchange", arrive);
arrive();
