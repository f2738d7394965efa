// The newest result, with its age. Whatever is not current is dimmed.
import { status } from "./controls.js";
import { api, byId, html, isShowing, item, list, pause, repeat } from "./page.js";
import { chosen } from "./rigs.js";
import { draw, reasons, verdict } from "./scene.js";

const OLD_S = 3;

/** The result that is shown, or null. */
export let scene = null;
let receivedAt = 0;
let waiting = new AbortController();
let frozen = false;

/** Holds the picture still, so that a point can be marked on it. */
export function freeze(on) {
  frozen = on;
  showAge();
}

function row({ label, score, angle, visible, table, mirrored, scale, faults }, at) {
  const place = table ? `${table.x.toFixed(1)}, ${table.y.toFixed(1)} mm` : "";
  const turn = table?.angle ?? angle;
  const known = [turn === null ? "" : `${Math.round(turn)}°`, mirrored && scale === null ? "turned over" : "", faults.length ? "faulty" : ""];
  const notes = [place, ...(label === "unknown" ? [] : known), visible !== null && visible < 0.95 ? `${Math.round(100 * visible)}% visible` : ""];
  return [`${at + 1} ${label}`, notes.filter(Boolean).join(" · "), label === "unknown" ? "" : score.toFixed(2)];
}

function ago(seconds) {
  const [count, unit] = [[86_400, "day"], [3600, "hour"], [60, "minute"], [1, "second"]].find(([size]) => seconds >= 2 * size) ?? [];
  return unit ? new Intl.RelativeTimeFormat("en").format(-Math.floor(seconds / count), unit) : "just now";
}

/** Why the picture does not show the scene as it is; empty if it does. */
function staleness(age) {
  const rig = chosen.figures;
  if (frozen) return "held still";
  if (!rig) return "the host does not answer";
  if (!rig.up) return "the rig is silent";
  if (rig.epoch !== scene.answer.epoch && (age === null || age > OLD_S || performance.now() - receivedAt > 1500)) return "from before the rig restarted";
  if (age !== null && age <= OLD_S) return "";
  if (rig.backlog > 0 || (rig.latest !== scene.id && performance.now() - receivedAt > 1000 * OLD_S) || scene.wasLate) return "catching up";
  const { "capture.mode": mode, "capture.rate": rate } = status?.settings ?? {};
  if (status && !mode) return "the rig cannot capture";
  return mode === "continuous" && !(age < 2 / (rate || 1) + OLD_S) ? "no newer result has come" : "";
}

function showAge() {
  const age = scene?.age_s == null ? null : scene.age_s + (performance.now() - receivedAt) / 1000;
  const why = scene ? staleness(age) : "";
  byId("age").hidden = !scene;
  byId("age").textContent = `Captured ${age === null ? "at an unknown time" : ago(age)}${why && ` · ${why}`}`;
  document.body.classList.toggle("stale", Boolean(why));
}

function show() {
  const answer = scene?.answer;
  byId("waiting").hidden = Boolean(scene?.width);
  byId("waiting").textContent = answer ? (answer.errors.length ? "That capture failed." : "Its picture is no longer stored.") : "Waiting for the first result…";
  if (scene) draw(byId("scene"), scene, (layer) => byId("layers").elements[layer].checked);
  else byId("scene").replaceChildren();
  byId("verdict").textContent = answer ? verdict(answer) ?? (Object.keys(answer.models).length ? "nothing known" : "no model yet") : "–";
  byId("verdict").title = byId("verdict").textContent;
  byId("pass").textContent = { true: "pass", false: "fail" }[answer?.pass] ?? "";
  byId("pass").className = answer?.pass ? "end good" : "end bad";
  list(byId("found"), (answer?.objects ?? []).map(row), ([label, note, score]) =>
    html("li", {}, label, html("span", { class: "note" }, note), html("span", { class: "end" }, score)));
  list(byId("advice"), answer ? reasons(answer) : [], item);
  showAge();
}

byId("layers").addEventListener("change", show);
document.addEventListener("view", show);
chosen.addEventListener("figures", showAge);
chosen.addEventListener("change", () => {
  waiting.abort();
  scene = null;
  show();
});
repeat(30, async () => {
  if (!chosen.figures || frozen || !isShowing("live", "teach", "rules")) return pause(150);
  waiting = new AbortController();
  const { signal } = waiting;
  const newest = await api("live", { query: { rig: chosen.rig, after: scene?.id }, signal });
  if (scene) scene.wasLate &&= Boolean(newest);
  if (!newest || signal.aborted || frozen) return;
  // One that is old when it arrives may have others behind it, until a wait brings nothing newer.
  [scene, receivedAt] = [{ ...newest, wasLate: newest.age_s > OLD_S }, performance.now()];
  show();
});
