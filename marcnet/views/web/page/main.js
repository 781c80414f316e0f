// The controls, and the loop that follows a live run.

const PLAY_SECONDS = 15; // for the whole of a run
const slider = byId("slider");
const panels = []; // a device's script adds the functions that show its own
let player = null;

const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));

const verdictOf = ({ verdict, live }) => verdict ?? (live ? "" : "The run has no recorded end.");

function showMoment(moment) {
  const { run } = shown;
  slider.value = shown.moment = moment;
  const time = run.clock === "round" ? `round ${run.moments[moment]}` : `${run.moments[moment].toFixed(3)} s`;
  byId("now").textContent = `${time} · spread ${figure(run.spread[moment], 3)}`;
  for (const show of [showNetwork, showAgents, showLinks, ...panels, showCursor]) show();
}

async function select(agent) {
  shown.selected = agent === shown.selected ? null : agent;
  buildNetwork();
  showMoment(shown.moment);
  await drawTraces();
  showCursor();
}

// Someone who has moved the slider back stays at that time.
async function showRun(run) {
  const fresh = !shown.run;
  const time = fresh || atEnd() ? Infinity : shown.run.moments[shown.moment];
  shown.run = unpack(run);
  document.title = `${run.name} · marcnet`;
  byId("name").textContent = run.name;
  byId("verdict").textContent = verdictOf(run);
  byId("play").disabled = false;
  slider.max = run.moments.length - 1;
  if (fresh) buildNetwork();
  showMoment(Math.max(0, run.moments.findLastIndex((moment) => moment <= time)));
  await pause(0); // lets a click through
  await drawTraces();
  if (fresh) byId("chart").on("plotly_relayout", showCursor);
  showCursor();
  byId("mode").textContent = byId("mode").className = run.live ? "live" : "recorded";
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

async function ask(path, options) {
  const response = await fetch(path, options);
  if (!response.ok) throw new Error(await response.text());
  return response;
}

async function follow() {
  while (shown.run?.live ?? true) {
    const began = performance.now();
    try {
      await showRun(await (await ask("data")).json());
      byId("notice").textContent = "";
    } catch (error) {
      byId("mode").textContent = byId("mode").className = "disconnected";
      byId("notice").textContent = `No news of the run (${error.message}). To see it again: marcnet view RUN`;
    }
    // Work a fifth of the time at most, which leaves the cores to the agents.
    await pause(Math.max(400, 4 * (performance.now() - began)));
  }
}

slider.addEventListener("input", () => {
  play(false);
  if (shown.run) showMoment(Number(slider.value));
});
byId("play").addEventListener("click", () => play(!player));

document.addEventListener("DOMContentLoaded", () => {
  const saved = JSON.parse(byId("data").textContent);
  if (saved) showRun(saved);
  else follow();
});
