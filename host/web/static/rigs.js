// The rigs in the header, which of them is chosen, and its figures. The choice is in the address.
import { api, byId, html, list, percent, repeat } from "./page.js";

const SILENCE_MS = 2500;

/** `figures` are the chosen rig's, and are null while the host does not answer. */
export const chosen = Object.assign(new EventTarget(), { rig: null, figures: null });
let rigs = [];
let heardAt = performance.now();
let locked = false;

const wanted = () => new URLSearchParams(location.search).get("rig");

function follow() {
  const rig = wanted() ?? rigs[0]?.rig;
  const changed = rigs.length > 0 && rig !== chosen.rig;
  if (changed) chosen.rig = rig;
  if (changed && rigs.length > 1) history.replaceState(null, "", `?${new URLSearchParams({ rig })}${location.hash}`);
  show();
  if (changed) chosen.dispatchEvent(new Event("change"));
}

export function choose(rig) {
  if (rig !== chosen.rig) history.pushState(null, "", `?${new URLSearchParams({ rig })}${location.hash}`);
  follow();
}

function latency(seconds) {
  if (seconds === null) return "–";
  return seconds < 10 ? `${Math.round(1000 * seconds)} ms` : `${Math.round(seconds)} s`;
}

function tab({ rig, name, fault, pressed }) {
  const text = fault ? `${name} (${fault})` : name;
  const attributes = { class: fault ? "bad" : "", title: text, "aria-label": text, "aria-pressed": pressed, onclick: () => choose(rig) };
  return html("button", attributes, html("span", { class: "name" }, name), fault ? ` (${fault})` : "");
}

function show() {
  const offline = performance.now() - heardAt > SILENCE_MS;
  const own = offline ? null : rigs.find((each) => each.rig === chosen.rig) ?? null;
  const faultOf = ({ up, quality }) => (up ? Object.keys(quality).join(", ").replaceAll("_", " ") : "silent");
  list(byId("rigs"), rigs.map((each) => ({ rig: each.rig, name: each.name, fault: offline ? "" : faultOf(each), pressed: each.rig === chosen.rig })), tab);
  document.body.classList.toggle("offline", offline);
  byId("offline").hidden = !offline || locked;
  byId("locked").hidden = !locked;
  const problems = own ? [own.complaint, ...own.problems].filter(Boolean) : ["this agent follows no such rig; choose another"];
  byId("silent").hidden = offline || !rigs.length || !problems.length;
  byId("silent").textContent = `${own?.name ?? chosen.rig}: ${problems.join("; ")}`;
  byId("rate").textContent = own?.up ? `${own.rate_hz.toFixed(1)} /s` : "–";
  byId("latency").textContent = latency(own?.up ? own.latency_s : null);
  byId("backlog").textContent = own?.up ? own.backlog : "–";
  byId("gaps").textContent = own ? `${own.gaps}${own.lost ? ` (${own.lost} lost)` : ""}` : "–";
  byId("gaps").classList.toggle("warn", own?.gaps > 0);
  byId("yield").textContent = own?.passed + own?.failed ? percent(own.passed / (own.passed + own.failed)) : "–";
  chosen.figures = own;
  chosen.dispatchEvent(new Event("figures"));
}

addEventListener("popstate", follow);
// A request that hangs reports nothing, so silence is measured apart from it.
setInterval(show, 250);
repeat(700, async () => {
  try {
    rigs = await api("rigs", { within: SILENCE_MS });
    [heardAt, locked] = [performance.now(), false];
    follow();
  } catch (error) {
    locked = error.status === 401;
  }
});
