import { Edits, showProgress } from "./edits.js";
import { SentenceList } from "./list.js";
import { Playback } from "./playback.js";
import { connectPointer } from "./pointer.js";
import { LONGEST_VIEW, Timeline } from "./timeline.js";
import { byId, clamp, get, middle, notify } from "./util.js";

const PIXELS_A_SECOND = 450; // when a sentence is opened, so that its phones can be read
const POLL_MILLISECONDS = 300;
const ZOOM_STEP = 2;
const NUDGES = { small: 0.002, large: 0.02 }; // seconds
const NEW_PAUSE = 0.02; // seconds

const timeline = new Timeline();
const playback = new Playback(timeline);
const list = new SentenceList();
const edits = new Edits(timeline, list, enqueue);
const labelForm = byId("label-form");
let queue = Promise.resolve();
let labelling = null; // the kind and the stretch of the edit that the label form is for
let isOpeningForm = false; // meanwhile, letters are meant for the form, and are no commands

/** Run a task after those before it, so that keys which are typed ahead act on the right state. */
function enqueue(task) {
  queue = queue.then(task).catch((problem) => notify(problem.message, true));
}

function act(action, event = {}) {
  if (action === "search" || action === "stop") return ACTIONS[action]();
  const opensForm = action === "relabel" || action === "pronounce";
  isOpeningForm ||= opensForm;
  enqueue(async () => {
    if (!timeline.selection && action !== "next") return;
    await edits.flush(NUDGED_SIDES[action]);
    await ACTIONS[action](event);
  });
  if (opensForm) enqueue(() => (isOpeningForm = false));
}

async function open(number) {
  await edits.flush();
  playback.stop();
  closeLabelForm();
  const row = await get(`rows/${number}`);
  history.replaceState(null, "", `#${row.number}`);
  list.setCurrent(row.number);
  byId("name").textContent = row.utterance;
  const details = [row.speaker, row.doubt && `doubt ${row.doubt.toFixed(2)}`];
  byId("details").textContent = details.filter(Boolean).join(" · ");
  byId("reason").textContent = row.reason;
  byId("text").textContent = row.text;
  const badge = { className: `verdict ${row.verdict}`, textContent: row.verdict, hidden: false };
  Object.assign(byId("verdict"), badge);
  await timeline.open(row, viewAround(row.focus));
  const found = findSearched(row);
  timeline.select(found ?? timeline.intervalAt("words", row.focus));
  timeline.reveal(found ?? { start: row.focus, end: row.focus });
}

function viewAround(time) {
  const half = timeline.width / PIXELS_A_SECOND / 2;
  return { start: time - half, end: time + half };
}

/** Find in a sentence the word or the phone that the list was searched for. */
function findSearched(row) {
  const { search, field } = list.query;
  const wanted = search.trim();
  if (!wanted) return undefined;
  const matches = ({ label }) =>
    field === "phone"
      ? [label, label.replace(/[0-2]$/, "")].includes(wanted)
      : label.toLowerCase() === wanted.toLowerCase();
  const intervals = timeline.tiers[field === "phone" ? "phones" : "words"];
  return intervals.find((interval) => isInside(interval, row) && matches(interval));
}

function isInside(interval, { start, end }) {
  return start <= middle(interval) && middle(interval) <= end;
}

async function openNeighbour(step) {
  const row = await list.neighbour(step);
  if (row) await open(row.number);
  else notify("The list ends here.");
}

/** Select the interval before or after the selection, or with Shift, add it. */
function selectNeighbour(step, { shiftKey }) {
  const { tier, start, end } = timeline.selection;
  const next = timeline.intervalAt(tier, step < 0 ? start - 1e-5 : end + 1e-5);
  const range = { tier, start: Math.min(start, next.start), end: Math.max(end, next.end) };
  timeline.select(shiftKey ? { ...range, isRange: true } : next);
  timeline.reveal(next);
}

function selectInTier(tier) {
  timeline.select(timeline.intervalAt(tier, timeline.selection.start + 1e-5));
}

/** Zoom about the selection, or about its start once it is wider than the view. */
function zoom(factor) {
  const { selection, view } = timeline;
  const fits = (selection.end - selection.start) * factor < timeline.seconds;
  const time = fits ? middle(selection) : selection.start;
  return timeline.zoom(factor, view.start <= time && time <= view.end ? time : middle(view));
}

function showWithMargin({ start, end }) {
  const margin = (end - start) / 10;
  return timeline.show({ start: start - margin, end: end + margin });
}

function nudge(side, direction, { shiftKey }) {
  edits.nudge(side, direction * (shiftKey ? NUDGES.large : NUDGES.small));
}

/** Accept, leave out or clear: the selection, or else the sentence, and then go on to the next. */
async function mark(kind, { shiftKey }) {
  const { selection, row } = timeline;
  if (shiftKey || selection.isRange) return edits.send(kind, selection);
  if (row.verdict === "unspoken") throw new Error("This sentence has no sound; select a stretch.");
  if (row.end - row.start > LONGEST_VIEW) {
    throw new Error("This sentence is over a minute long; select the stretch that you mean.");
  }
  await edits.send(kind, row);
  if (kind !== "clear") await openNeighbour(1);
}

function openLabelForm(kind, stretch, prompt, text) {
  labelling = { kind, stretch };
  labelForm.hidden = false;
  labelForm.querySelector("label").textContent = prompt;
  byId("label").value = text;
  byId("label").focus();
  byId("label").select();
}

function closeLabelForm() {
  if (labelForm.hidden) return;
  labelForm.hidden = true;
  byId("editor").focus();
}

function relabel() {
  const { selection, tiers } = timeline;
  if (selection.tier === "phones" && selection.label) {
    return openLabelForm("phones", selection, "Phones here:", selection.label);
  }
  const overlaps = ({ start, end }) => start < selection.end && end > selection.start;
  const words = tiers.words.filter((word) => word.label && overlaps(word));
  openLabelForm("words", selection, "Words here:", words.map(({ label }) => label).join(" "));
}

/** Select the first word that was typed, which the model may have placed beside the stretch. */
function selectTyped(text, stretch) {
  const [typed] = text.trim().split(/\s+/);
  const distance = (word) => Math.abs(middle(word) - middle(stretch));
  const matches = timeline.tiers.words.filter(({ label }) => label && label === typed);
  const [nearest] = matches.sort((a, b) => distance(a) - distance(b));
  if (nearest && distance(nearest) < stretch.end - stretch.start + 1) timeline.select(nearest);
}

function selectedWord() {
  const word = timeline.intervalAt("words", middle(timeline.selection));
  if (!word.label) throw new Error("Select a word first.");
  return word;
}

async function pronounce() {
  const word = selectedWord();
  notify("Looking it up…");
  const { text } = await get(`rows/${timeline.row.number}/pronunciations`, { word: word.label });
  notify("");
  openLabelForm("pronounce", word, `${word.label}, everywhere (| between variants):`, text);
}

// Sound plays outside the queue, so that the next key need not wait for its end.
const ACTIONS = {
  play: () => void (playback.isPlaying ? playback.stop() : playback.play(timeline.selection)),
  playView: () => void playback.play(timeline.view),
  playSentence: () => void playback.play(timeline.row),
  playOn: () => void playback.play({ start: timeline.selection.start, end: timeline.row.whole[1] }),
  stop: () => playback.stop(),
  previous: () => openNeighbour(-1),
  next: () => openNeighbour(1),
  left: (event) => selectNeighbour(-1, event),
  right: (event) => selectNeighbour(1, event),
  up: () => selectInTier("words"),
  down: () => selectInTier("phones"),
  zoomIn: () => zoom(ZOOM_STEP),
  zoomOut: () => zoom(1 / ZOOM_STEP),
  zoomSelection: () => showWithMargin(timeline.selection),
  zoomSentence: () => showWithMargin(timeline.row),
  zoomDoubt: () => open(timeline.row.number),
  scrollBack: () => timeline.scroll(-0.8 * timeline.seconds),
  scrollOn: () => timeline.scroll(0.8 * timeline.seconds),
  startEarlier: (event) => nudge("start", -1, event),
  startLater: (event) => nudge("start", 1, event),
  endEarlier: (event) => nudge("end", -1, event),
  endLater: (event) => nudge("end", 1, event),
  pause: () => {
    const { start, end } = selectedWord();
    return edits.send("pause", { start: end, end: clamp(end - NEW_PAUSE, start, end) });
  },
  relabel,
  pronounce,
  cancel: closeLabelForm,
  accept: (event) => mark("accept", event),
  leaveOut: (event) => mark("leave out", event),
  clear: (event) => mark("clear", event),
  undo: () => edits.undo(open),
  search: () => list.form.elements.search.select(),
  copy: async () => {
    await navigator.clipboard.writeText(byId("command").textContent);
    notify("The command is copied.");
  },
};
const NUDGED_SIDES = {
  startEarlier: "start",
  startLater: "start",
  endEarlier: "end",
  endLater: "end",
};
const KEYS = {
  " ": "play", v: "playView", s: "playSentence", g: "playOn", escape: "stop",
  b: "previous", n: "next", "/": "search",
  arrowleft: "left", arrowright: "right", arrowup: "up", arrowdown: "down",
  "+": "zoomIn", "=": "zoomIn", "-": "zoomOut", z: "zoomSelection", 0: "zoomSentence",
  d: "zoomDoubt", pageup: "scrollBack", pagedown: "scrollOn",
  q: "startEarlier", w: "startLater", e: "endEarlier", r: "endLater", i: "pause",
  enter: "relabel", p: "pronounce", a: "accept", x: "leaveOut", c: "clear", u: "undo", y: "copy",
};

document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (event.target.matches("input, select")) {
    if (key === "escape") {
      closeLabelForm();
      byId("editor").focus();
    }
    return;
  }
  if (event.target.matches("a, button") && (key === "enter" || key === " ")) return;
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  const action = hasModifier ? key === "z" && !event.shiftKey && "undo" : KEYS[key];
  if (!action) return;
  event.preventDefault();
  if (isOpeningForm) return;
  // A key that is held down must not accept one unheard sentence after another.
  if (!event.repeat || !["accept", "leaveOut", "undo"].includes(action)) act(action, event);
});

document.addEventListener("click", (event) => {
  const action = event.target.closest("[data-action]")?.dataset.action;
  if (action) act(action, event);
  const isByMouse = event.detail > 0;
  if ((action && isByMouse) || event.target.closest("#rows a")) byId("editor").focus();
});

labelForm.addEventListener("submit", (event) => {
  event.preventDefault();
  const { kind, stretch } = labelling;
  const text = byId("label").value;
  closeLabelForm();
  enqueue(async () => {
    try {
      await edits.send(kind, stretch, text, stretch.start + (stretch.end - stretch.start) / 4);
      if (kind === "words") selectTyped(text, stretch);
    } catch (refusal) {
      openLabelForm(kind, stretch, labelForm.querySelector("label").textContent, text);
      throw refusal;
    }
  });
});

list.form.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !event.target.matches("input")) return;
  event.preventDefault();
  byId("editor").focus();
  enqueue(async () => {
    await list.load(0);
    if (list.rows.length) await open(list.rows[0].number);
  });
});

connectPointer(timeline, {
  onMove: (start, end) =>
    enqueue(async () => {
      await edits.flush();
      await edits.send("move", { start, end });
    }),
  onClick: (interval) =>
    enqueue(async () => {
      await edits.flush();
      timeline.select(interval);
      playback.play(interval);
    }),
});

addEventListener("hashchange", () => {
  const number = Number(location.hash.slice(1));
  enqueue(() => open(number));
});
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  notify(event.reason.message, true);
});

/** Show the list, and open a sentence once the server has listed the recordings. */
async function start(isFirst) {
  const { is_ready: isReady } = await get("progress");
  // The second time, the list gets the marks of earlier edits.
  if (isFirst || isReady) await Promise.all([list.load(0), showProgress()]);
  if (isFirst) byId("editor").focus();
  if (timeline.row) return;
  if (!isReady) {
    byId("name").textContent = "Listing the recordings…";
    setTimeout(() => enqueue(() => start(false)), POLL_MILLISECONDS);
  } else if (location.hash || list.rows.length) {
    await open(location.hash ? Number(location.hash.slice(1)) : list.rows[0].number);
  }
}

enqueue(() => start(true));
