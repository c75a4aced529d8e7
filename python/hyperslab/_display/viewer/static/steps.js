// Moving through time without the user: playing a run, and following one that is being written.
"use strict";

const FRAME_MS = 120;
const FOLLOW_MS = 2000;
const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

// While `isOn()`, runs `turn` with pauses in between. A second call meanwhile does nothing.
function repeating(isOn, pauseMs, turn) {
  let running = false;
  return async () => {
    if (running) return;
    running = true;
    while (isOn()) {
      await turn().catch(showError);
      await sleep(pauseMs);
    }
    running = false;
  };
}

const isPlaying = () => $("play").ariaPressed === "true";

function setPlaying(on) {
  Object.assign($("play"), { ariaPressed: String(on), textContent: on ? "Pause" : "Play" });
  play();
}

const play = repeating(isPlaying, FRAME_MS, async () => {
  const steps = state.item?.steps ?? [];
  if (document.querySelector("main").ariaBusy === "true") return;
  const next = steps.find((step) => step > (state.step ?? steps[0]));
  if (next === undefined) return setPlaying(false);
  state.step = next;
  await update();
});

const follow = repeating(
  () => $("follow").checked,
  FOLLOW_MS,
  async () => {
    const before = state.file.steps;
    await showFile(true);
    // A file without steps grows within its one.
    if (state.file.steps === before && before > 1) return;
    const { steps } = await ask("item", { key: state.key });
    Object.assign(state, { step: steps.at(-1), isStale: true });
    await update();
  },
);

function listenToClock() {
  $("play").onclick = async () => {
    const { steps } = state.item;
    if (!isPlaying() && state.step === steps.at(-1)) {
      state.step = steps[0];
      await update();
    }
    setPlaying(!isPlaying());
  };
  $("follow").onchange = () => {
    if ($("follow").checked && state.item) state.step = state.item.steps.at(-1);
    update();
    follow();
  };
}
