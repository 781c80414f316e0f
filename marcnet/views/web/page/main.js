// The controls, and the order in which things are drawn.

const PLAY_SECONDS = 15; // for the whole of a run
const slider = byId("slider");
const panels = []; // a device's script adds the functions that show its own
let player = null;

function showMoment(moment) {
  const { run } = shown;
  slider.value = shown.moment = moment;
  const time = run.clock === "round" ? `round ${run.moments[moment]}` : `${run.moments[moment].toFixed(3)} s`;
  byId("now").textContent = `${time} · spread ${figure(run.spread[moment], 3)}`;
  for (const show of [showNetwork, showAgents, showLinks, ...panels, showHeader, showCursor]) show();
}

async function select(agent) {
  shown.selected = agent;
  buildNetwork();
  showMoment(shown.moment);
  await drawTraces();
}

// Someone who has moved the slider back stays at that time.
async function showRun(run) {
  const fresh = !shown.run;
  const time = fresh || atEnd() ? Infinity : shown.run.moments[shown.moment];
  shown.run = unpack(run);
  document.title = `${run.name} · marcnet`;
  byId("name").textContent = run.name;
  byId("verdict").textContent = run.verdict ?? (run.live ? "" : ["The run has no recorded end.", ...run.failures].join(" "));
  byId("play").disabled = false;
  slider.max = run.moments.length - 1;
  if (fresh) buildNetwork();
  showMoment(Math.max(0, run.moments.findLastIndex((moment) => moment <= time)));
  await pause(0); // lets a click through
  await drawTraces();
  shown.drawn = true;
  showHeader();
}

function play(on) {
  clearInterval(player);
  player = null;
  byId("play").textContent = on ? "Pause" : "Play";
  if (!on) return;
  const start = atEnd() ? 0 : shown.moment;
  const began = performance.now();
  player = setInterval(() => {
    const last = shown.run.moments.length - 1;
    showMoment(Math.min(last, start + Math.round((last * (performance.now() - began)) / 1000 / PLAY_SECONDS)));
    if (atEnd()) play(false);
  }, 50);
}

slider.addEventListener("input", () => {
  play(false);
  if (shown.run) showMoment(Number(slider.value));
});
byId("play").addEventListener("click", () => play(!player));
byId("everyone").addEventListener("click", () => select(null));
byId("latest").addEventListener("click", () => {
  play(false);
  showMoment(shown.run.moments.length - 1);
});

document.addEventListener("DOMContentLoaded", () => {
  const saved = JSON.parse(byId("data").textContent);
  if (saved) showRun(saved);
  else follow();
});
