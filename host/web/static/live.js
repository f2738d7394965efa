// The newest result, and the rig's controls.

import { action, api, byId, html, isShowing, item, list, option, pause, repeat } from "./page.js";
import { chosen } from "./rigs.js";
import { draw, verdict } from "./scene.js";

const SETTINGS = { mode: "capture.mode", ring: "contours.ring", exposure: "capture.exposure_us", shown: "capture.scene" };
const SCENES = { tour: "all in turn", touching: "several, touching", empty: "nothing" };
let scene = null;
let waiting = new AbortController();

function row({ label, score, angle, visible }) {
  if (label === "unknown") return [label, "", ""];
  const notes = [angle === null ? "" : `${Math.round(angle)}°`, visible === null ? "" : `${Math.round(100 * visible)}% visible`];
  return [label, notes.filter(Boolean).join(", "), score.toFixed(2)];
}

function show() {
  byId("waiting").hidden = Boolean(scene?.width);
  byId("waiting").textContent = scene ? "That capture failed." : "Waiting for the first result…";
  const answer = scene?.answer;
  if (scene) draw(byId("scene"), scene, (layer) => byId("layers").elements[layer].checked);
  else byId("scene").replaceChildren();
  byId("verdict").textContent = answer ? verdict(answer) ?? (chosen.models.length ? "nothing known" : "no model yet") : "–";
  byId("pass").textContent = { true: "pass", false: "fail" }[answer?.pass] ?? "";
  byId("pass").className = answer?.pass ? "end good" : "end bad";
  list(byId("found"), (answer?.objects ?? []).map(row), ([label, note, score]) =>
    html("li", {}, label, html("span", { class: "note" }, note), html("span", { class: "end" }, score)));
  list(byId("advice"), answer ? [...answer.errors, ...Object.values(answer.quality)] : [], item);
}

async function showStatus(overwrite = false) {
  const { rig } = chosen;
  const status = await api("status", { query: { rig } });
  if (rig !== chosen.rig) return;
  const rings = Array.from({ length: status.rings }, (_, ring) => [ring + 1, `Ring ${ring + 1} alone`]);
  list(byId("ring"), [[0, "As needed"], ...rings], option);
  list(byId("shown"), status.scenes.map((name) => [name, SCENES[name] ?? name]), option);
  list(byId("problems"), status.problems, item);
  byId("simulator").hidden = !status.scenes.length;
  byId("exposure").placeholder = status.exposure_us ? `auto: ${Math.round(status.exposure_us)}` : "auto";
  for (const [id, key] of Object.entries(SETTINGS)) {
    const value = status.settings[key];
    if (overwrite || document.activeElement !== byId(id)) byId(id).value = id === "exposure" ? value || "" : value;
  }
}

// Changes go one after another, so that the last one made is the one that holds.
let changing = Promise.resolve();
export const settled = () => changing;

for (const [id, key] of Object.entries(SETTINGS)) {
  byId(id).addEventListener("change", () => {
    const body = { rig: chosen.rig, changes: [`${key}=${byId(id).value || 0}`] };
    const send = action(() => api("settings", { method: "POST", body }).finally(() => showStatus(true)));
    changing = changing.then(() => send());
  });
}
byId("layers").addEventListener("change", show);
byId("trigger").addEventListener("click", action(async () => {
  await settled();
  await api("trigger", { method: "POST", body: { rig: chosen.rig } });
}));
chosen.addEventListener("change", () => {
  waiting.abort();
  scene = null;
  show();
  list(byId("problems"), [], item);
  showStatus(true).catch(() => {});
});

repeat(30, async () => {
  if (!chosen.rig || !isShowing("live", "teach")) return pause(150);
  waiting = new AbortController();
  const { signal } = waiting;
  const newest = await api("live", { query: { rig: chosen.rig, after: scene?.id }, signal });
  if (!newest || signal.aborted) return;
  scene = newest;
  show();
});

repeat(2000, async () => {
  if (chosen.up && isShowing("live", "teach")) await showStatus();
});
