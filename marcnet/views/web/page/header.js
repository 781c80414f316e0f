// The head of the page, which is always in sight: how far to trust the rest, and what is wrong now.

const BEHIND = 3000; // milliseconds, from which the age of a live run's data is told

const noticeSources = []; // a device's script adds a function that gives its own

const dataAge = () => `${Math.round((performance.now() - connection.dataAt) / 1000)} s`;

// Its class, and its words.
function modeOf(run) {
  if (isStale()) return ["disconnected", "disconnected"];
  if (!shown.drawn) return ["reading", "reading"];
  if (!run.live) return ["recorded", "recorded"];
  if (run.cut || !atEnd()) return ["past", "the past"];
  return performance.now() - connection.dataAt > BEHIND ? ["behind", `${dataAge()} behind`] : ["live", "live"];
}

// What the server says of the present holds only while it goes on saying it.
function serverNotices(run) {
  const { status, statusError } = connection;
  if (!status || (run?.ended && (statusError || !status.ended))) return run?.notices ?? [];
  return status.notices.filter((notice) => notice.lasting || !statusError);
}

function currentNotices(run) {
  const notices = [...noticeSources.flatMap((source) => source()), ...serverNotices(run)];
  if (isStale()) {
    const text = `No news of the run: ${connectionError()}.`;
    const old = { text: `${text} What is shown is out of date. If that lasts:`, command: `marcnet view ${run?.folder}` };
    notices.push({ level: "danger", ...(run ? old : { text }) });
  }
  if (run?.live && run.failures.length) notices.push({ level: "danger", text: run.failures.join(" ") });
  return notices;
}

function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

function showHeader() {
  const { run, selected } = shown;
  const [mode, words] = modeOf(run);
  byId("mode").className = mode;
  setText("mode", words);
  document.body.classList.toggle("stale", mode === "disconnected");
  document.body.classList.toggle("past", mode === "past");
  byId("latest").hidden = !run?.live || run.cut || atEnd();
  byId("everyone").hidden = selected === null;
  if (selected !== null) setText("everyone", `✕ ${run.agents[selected].label}: show all`);
  const notices = currentNotices(run);
  rebuild(byId("notices"), notices, () => {
    for (const { level, text, command } of notices) {
      const line = add("p", byId("notices"), { className: level, textContent: text });
      if (command) add("code", line, { textContent: command });
    }
  });
}
