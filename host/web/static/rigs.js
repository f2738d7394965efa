// The rigs in the header, which of them is chosen, and its figures.

import { api, byId, html, list, repeat } from "./page.js";

export const chosen = Object.assign(new EventTarget(), { rig: null, up: false, models: [] });
let rigs = [];

function choose(rig) {
  chosen.rig = rig;
  show();
  chosen.dispatchEvent(new Event("change"));
}

function latency(seconds) {
  if (seconds === null) return "–";
  return seconds < 10 ? `${Math.round(1000 * seconds)} ms` : `${Math.round(seconds)} s`;
}

function show() {
  const tabs = rigs.map(({ rig, name, up, quality }) =>
    ({ rig, name, fault: up ? Object.keys(quality).join(", ").replaceAll("_", " ") : "silent", pressed: rig === chosen.rig }));
  list(byId("rigs"), tabs, ({ rig, name, fault, pressed }) =>
    html("button", { class: fault ? "bad" : "", "aria-pressed": pressed, onclick: () => choose(rig) }, fault ? `${name} (${fault})` : name));
  const rig = rigs.find((each) => each.rig === chosen.rig);
  Object.assign(chosen, { up: rig.up, models: rig.models });
  const problems = [rig.complaint, ...rig.problems].filter(Boolean);
  byId("silent").hidden = !problems.length;
  byId("silent").textContent = `${rig.name}: ${problems.join("; ")}`;
  byId("stage").classList.toggle("stale", !rig.up);
  byId("rate").textContent = rig.up ? `${rig.rate_hz.toFixed(1)} /s` : "–";
  byId("latency").textContent = latency(rig.up ? rig.latency_s : null);
  byId("backlog").textContent = rig.up ? rig.backlog : "–";
  byId("gaps").textContent = rig.lost ? `${rig.gaps} (${rig.lost} lost)` : rig.gaps;
  byId("gaps").classList.toggle("warn", rig.gaps > 0);
}

repeat(700, async () => {
  const latest = await api("rigs").catch(() => null);
  byId("offline").hidden = latest !== null;
  if (latest === null) return byId("stage").classList.add("stale");
  rigs = latest;
  if (rigs.some(({ rig }) => rig === chosen.rig)) show();
  else choose(rigs[0].rig);
});
