// A training's progress and report, and its review before it goes live.
import { putLive, refresh as refreshJob } from "./jobs.js";
import { action, address, api, byId, html, list, plural, repeat } from "./page.js";
import { chosen } from "./rigs.js";

/** Says "change" when the `state` may be another. */
export const training = Object.assign(new EventTarget(), { state: "idle", canRestore: false });
let waitingVersion = null;

function report({ state, message, version, review }) {
  const changes = review && `It changes ${review.changed} of the last ${plural(review.tried, "stored answer")}.`;
  const unmended = review?.unmended.length &&
    `It still gets ${plural(review.unmended.length, "corrected result")} wrong: one picture does not outweigh the poses. Capture more poses that lie that way, and check that no other object's poses show it.`;
  const ending = { done: `Version ${version} is live.`, review: `Version ${version} is not live yet.` }[state];
  return [ending ? `${message}.` : message, changes, unmended, ending].filter(Boolean).join(" ");
}

const change = ({ id, before, after }) =>
  html("li", {}, html("img", { src: address(`history/${id}/preview`), alt: "" }), html("span", {}, `${before} → ${after}`));

export async function refresh() {
  if (!chosen.rig) return;
  const latest = await api("training", { query: { rig: chosen.rig } });
  const isOurs = !latest.job || latest.job === byId("job").value || latest.state === "running";
  const ended = training.state === "running" && latest.state !== "running";
  Object.assign(training, { state: latest.state, canRestore: latest.can_restore });
  waitingVersion = latest.version;
  byId("progress").hidden = latest.state !== "running";
  byId("progress").value = latest.share;
  const text = isOurs ? report(latest) : "";
  if (byId("report").textContent !== text) byId("report").textContent = text;
  byId("report").className = latest.state === "failed" ? "bad" : "";
  byId("review").hidden = !(isOurs && latest.state === "review");
  list(byId("changes"), latest.review?.changes.slice(0, 4) ?? [], change);
  training.dispatchEvent(new Event("change"));
  if (ended) await refreshJob();
}

export async function train(rig, label, corrected = []) {
  await api("training", { method: "POST", body: { rig, label, corrected, review: true } });
  await refresh();
}

byId("go-live").addEventListener("click", action(() => putLive(waitingVersion)));
repeat(500, async () => {
  if (training.state === "running") await refresh();
});
