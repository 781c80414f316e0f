// Follows a run. A small status comes twice a second, and shows that the server is there. The run
// itself takes longer to read and to draw, so it comes as often as there is time for.

const PULSE = 500; // milliseconds between one status and the next
const PATIENCE = 1200; // for an answer that takes no work
const DATA_PATIENCE = 10_000; // and at first for the run, whose log may be long
const TICK = 100;
const VIEWER = Math.random().toString(36).slice(2);

const connection = {
  status: null, // the last that came
  statusError: null,
  failedAt: 0, // when one last did not come
  dataError: null,
  dataAt: 0, // when the run on show arrived
  dataDue: 0, // when to ask for it again
  dataPatience: DATA_PATIENCE,
  onStatus: [],
};

const connectionError = () => connection.statusError ?? connection.dataError;
const isStale = () => Boolean(connectionError()) && (shown.run?.live ?? true);

// The limit counts ticks, so that the time for which the page itself is busy is not the server's.
async function ask(path, patience, method = "GET") {
  const limit = new AbortController();
  let waited = 0;
  const timer = setInterval(() => (waited += TICK) >= patience && limit.abort(), TICK);
  try {
    const response = await fetch(`${path}?${VIEWER}`, { method, signal: limit.signal });
    if (!response.ok) throw new Error(await response.text());
    return await response.json();
  } catch (error) {
    throw limit.signal.aborted ? new Error("its server does not answer") : error;
  } finally {
    clearInterval(timer);
  }
}

async function refresh() {
  const began = performance.now();
  connection.dataDue = Infinity;
  let rest = 0;
  try {
    const run = await ask("data", connection.dataPatience);
    Object.assign(connection, { dataError: null, dataAt: performance.now() });
    const asked = connection.failedAt > began ? performance.now() : began; // a stall is not work
    connection.dataPatience = Math.max(DATA_PATIENCE, 2 * (performance.now() - asked));
    await showRun(run);
    rest = 4 * (performance.now() - asked); // work a fifth of the time, and leave the cores to the agents
  } catch (error) {
    if (performance.now() - began >= connection.dataPatience) connection.dataPatience *= 2;
    connection.dataError = error.message;
  }
  connection.dataDue = performance.now() + rest;
}

function wantsData() {
  const { status, statusError, dataDue } = connection;
  if (statusError || dataDue === Infinity || shown.run?.ended) return false;
  return status.ended || ((shown.run?.live ?? true) && performance.now() >= dataDue);
}

async function follow() {
  refresh();
  let wasStale = false;
  while (!shown.run?.ended || shown.run.devices?.stoppable) {
    const askedAt = performance.now();
    try {
      Object.assign(connection, { status: await ask("status", PATIENCE), statusError: null });
      for (const listener of connection.onStatus) listener(askedAt);
    } catch (error) {
      Object.assign(connection, { statusError: error.message, failedAt: performance.now() });
      if (connection.dataDue < Infinity) connection.dataDue = 0;
    }
    if (wantsData()) refresh();
    if (shown.run && wasStale !== isStale()) showMoment(shown.moment);
    else showHeader();
    wasStale = isStale();
    await pause(PULSE);
  }
}
