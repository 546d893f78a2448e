"use strict";
// Web Audio starts and stops at the very sample, which an <audio> element cannot.
const decoded = new Map();
let context, playing, lastRequest = 0;

function stop() {
  lastRequest++;
  playing?.stop();
}

async function play(card, start, end) {
  stop();
  const request = lastRequest;
  context ??= new AudioContext();
  context.resume();
  if (!decoded.has(card)) {
    const bytes = Uint8Array.from(atob(card.dataset.mp3), (char) => char.charCodeAt(0));
    decoded.set(card, context.decodeAudioData(bytes.buffer));
  }
  const buffer = await decoded.get(card);
  if (request !== lastRequest) return;
  const source = (playing = new AudioBufferSourceNode(context, { buffer }));
  source.connect(context.destination);
  source.onended = () => { if (playing === source) playing = null; };
  source.start(0, start, end - start);
  follow(card, source, context.currentTime - start);
}

function follow(card, source, origin) {
  const cursor = card.querySelector(".cursor"), view = card.querySelector(".scroll");
  cursor.setAttribute("visibility", playing === source ? "visible" : "hidden");
  if (playing !== source) return;
  const width = cursor.parentNode.width.baseVal.value;
  const x = (width * (context.currentTime - origin)) / card.dataset.seconds;
  cursor.setAttribute("x", x);
  if (x < view.scrollLeft || x > view.scrollLeft + view.clientWidth) view.scrollLeft = x - 40;
  requestAnimationFrame(() => follow(card, source, origin));
}

function playTarget(event) {
  const target = event.target.closest("[data-start], button");
  if (!target) return;
  const card = target.closest("article");
  const { start = 0, end = card.dataset.seconds } = target.dataset;
  event.preventDefault();
  play(card, Math.max(start, 0), Number(end));
}

document.addEventListener("click", playTarget);
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") stop();
  if (event.key === "Enter" || event.key === " ") playTarget(event);
});
for (const view of document.querySelectorAll(".scroll")) {
  view.scrollLeft = view.querySelector(".worst").x.baseVal.value - view.clientWidth / 3;
}
