// The button that stops the cars. Once the server has the order, its notices say what came of it.

let order = null; // a press that no status has told of yet

async function sendStop() {
  const sent = (order = { error: order?.error, sending: true, takenAt: Infinity });
  showHeader();
  try {
    await ask("stop", PATIENCE, "POST");
    Object.assign(sent, { error: null, takenAt: performance.now() });
  } catch (error) {
    sent.error = error.message;
  }
  sent.sending = false;
  showHeader();
}

// An order that may have been lost goes again as soon as the server is heard.
connection.onStatus.push((askedAt) => {
  if (order?.takenAt < askedAt) order = null;
  else if (order?.error && !order.sending) sendStop();
});

noticeSources.push(() => {
  if (!order || byId("stop").hidden) return [];
  const error = order.error ?? connection.statusError;
  if (!error) return [{ level: "danger", text: "Stopping. THE STOP IS NOT CONFIRMED yet." }];
  const text = `THE STOP IS NOT CONFIRMED: ${error}. Switch the cars off, press Ctrl-C in the run's terminal, or run:`;
  return [{ level: "danger", text, command: `marcnet stop ${shown.run?.folder ?? ""}` }];
});

panels.push(() => {
  byId("stop").hidden = !shown.run.devices.stoppable;
});
byId("stop").addEventListener("click", sendStop);
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !event.repeat && !byId("stop").hidden) sendStop();
});
