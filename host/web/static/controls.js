// The chosen rig's settings. They show what the rig says, or nothing.
import { action, api, byId, isShowing, item, list, option, repeat, toast } from "./page.js";
import { chosen } from "./rigs.js";

const SETTINGS = { mode: "capture.mode", ring: "contours.ring", exposure: "capture.exposure_us", shown: "capture.scene" };
const SCENES = { tour: "all in turn", touching: "several, touching", empty: "nothing" };
const SHORTEST_EXPOSURE_US = 1;

/** The rig's latest status, or null. */
export let status = null;
// Changes go one after another, so that the last one made is the one that holds.
let changing = Promise.resolve();
let waiting = 0;
export const settled = () => changing;
// The control that holds text which is not yet entered. The reply to an earlier change must not wipe that.
let beingTyped = null;

function show(overwrite) {
  const rings = Array.from({ length: status?.rings ?? 0 }, (_, ring) => [ring + 1, `Ring ${ring + 1} alone`]);
  list(byId("ring"), [[0, "As needed"], ...rings], option);
  list(byId("shown"), (status?.scenes ?? []).map((name) => [name, SCENES[name] ?? name]), option);
  list(byId("problems"), status?.problems ?? [], item);
  byId("simulator").hidden = !status?.scenes.length;
  byId("mode").querySelector("[value=input]").disabled = status?.has_input === false;
  byId("exposure").placeholder = status ? `auto${status.exposure_us ? `: ${Math.round(status.exposure_us)}` : ""}` : "";
  for (const [id, key] of Object.entries(SETTINGS)) {
    const [control, value] = [byId(id), status?.settings[key] ?? ""];
    control.disabled = value === "";
    if (control.disabled && control === beingTyped) beingTyped = null;
    const isFree = control !== beingTyped && (overwrite || (!waiting && document.activeElement !== control));
    if (isFree || control.disabled) control.value = id === "exposure" ? value || "" : value;
  }
}

async function refresh(overwrite = false) {
  const { rig } = chosen;
  const latest = chosen.figures?.up ? await api("status", { query: { rig } }).catch(() => null) : null;
  if (rig !== chosen.rig) return;
  status = latest;
  show(overwrite && !waiting);
}

function exposure(text) {
  const longest = Math.floor(status.longest_exposure_us ?? 1e6);
  if (["", "0", "auto"].includes(text)) return 0;
  if (/^\d+(\.\d+)?$/.test(text) && text >= SHORTEST_EXPOSURE_US && text <= longest) return Number(text);
  toast(`The exposure is a number from ${SHORTEST_EXPOSURE_US} to ${longest} µs, or empty for automatic.`, true);
  return null;
}

byId("exposure").addEventListener("input", ({ target }) => (beingTyped = target));
byId("exposure").addEventListener("blur", () => (beingTyped = null));
for (const [id, key] of Object.entries(SETTINGS)) {
  byId(id).addEventListener("change", () => {
    if (byId(id) === beingTyped) beingTyped = null;
    // A control that is disabled while it has the focus reports a change too.
    if (!status) return show(true);
    const value = id === "exposure" ? exposure(byId(id).value.trim()) : byId(id).value;
    if (value === null) return show(true);
    const body = { rig: chosen.rig, changes: [`${key}=${value}`] };
    const send = action(() => api("settings", { method: "POST", body }).finally(() => (waiting -= 1) || refresh(true)));
    waiting += 1;
    changing = changing.then(() => send());
  });
}
byId("trigger").addEventListener("click", action(async () => {
  const { rig } = chosen;
  await settled();
  await api("trigger", { method: "POST", body: { rig, timeout_s: 15 } });
}));
chosen.addEventListener("change", () => {
  status = null;
  show(true);
  refresh(true);
});
chosen.addEventListener("figures", () => {
  if (status && !chosen.figures?.up) refresh(true);
});
repeat(1000, async () => {
  if (isShowing("live", "teach", "rules")) await refresh();
});
