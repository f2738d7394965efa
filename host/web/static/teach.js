// Naming an object, showing it, and mending what was taught.
import { settled } from "./controls.js";
import { job, refresh as refreshJob } from "./jobs.js";
import { action, address, api, ask, byId, html, list, option, pause, plural, toast } from "./page.js";
import { chosen } from "./rigs.js";
import { refresh as refreshTraining, train, training } from "./training.js";

const BARE = ["empty", "unknown"];
const FEWEST = 5;
const DOZEN = 12;
const TIME_TO_MOVE_MS = 2000;
const MOST_REFUSALS = 3;

let samples = new Map();
let live = [];
let series = null;
// A dropped sample's name can be used again, and its old picture must not be.
let drops = 0;

const objects = () => [...new Set([...samples.keys(), ...live])].filter((name) => !BARE.includes(name.toLowerCase())).sort();

/** What is typed, spelt as any object that differs from it only in case. */
function label() {
  const typed = byId("label").value.trim().normalize();
  return samples.has(typed) ? typed : objects().find((name) => name.toLowerCase() === typed.toLowerCase()) ?? typed;
}

async function change(path, request) {
  await api(path, request);
  drops += 1;
  await refreshJob();
}

function tile([sample]) {
  const name = sample.split("/").slice(1).join("/").replace(/^corrected-.*/, "corrected");
  const query = { sample, rig: chosen.rig };
  const picture = html("img", { src: address("samples/picture", { ...query, drops }), alt: `The mask of ${name}`, loading: "lazy" });
  const drop = action(() => change("samples", { method: "DELETE", query }));
  const button = html("button", { class: "end", "aria-label": `Drop ${name}`, onclick: drop }, "Drop");
  return html("figure", {}, picture, html("figcaption", {}, html("span", { class: "note" }, name), button));
}

function objectRow([name, poses, isLive]) {
  const open = () => {
    byId("label").value = name;
    show();
  };
  const rename = async () => {
    const other = await ask(`Rename ${name} to`, "Rename", name);
    if (!other) return;
    await api("objects", { method: "PUT", body: { rig: chosen.rig, label: name, name: other } });
    if (label() === name) byId("label").value = other;
    await refreshJob();
  };
  const remove = async () => {
    if (await ask(`Remove ${name} from the job, and drop its poses?`, "Remove")) await change("objects", { method: "DELETE", query: { rig: chosen.rig, label: name } });
  };
  const button = (text, work) => html("button", { "aria-label": `${text} ${name}`, onclick: action(work) }, text);
  const about = html("span", { class: "note" }, ` ${plural(poses, "pose")}, ${isLive ? "live" : "not trained"}`);
  return html("li", {}, html("span", {}, name, about), html("span", { class: "row end" }, button("Open", open), button("Rename", rename), button("Remove", remove)));
}

function enough(count) {
  if (count >= DOZEN) return "That is enough, if it has been shown in each way that it can lie.";
  if (count >= FEWEST) return `It can be trained now; ${DOZEN - count} more would be better.`;
  return count ? `At least ${FEWEST - count} more are needed.` : "Alone in view, dropped a dozen times.";
}

function show() {
  const named = label() !== "" && !BARE.includes(label().toLowerCase());
  const shown = { poses: (named && samples.get(label())) || [], bare: BARE.flatMap((name) => samples.get(name) ?? []) };
  for (const [id, own] of Object.entries(shown)) {
    list(byId(id), own.map((sample) => [sample, chosen.rig, byId("job").value]), tile);
    byId(`no-${id}`).hidden = own.length > 0;
    byId(`${id}-count`).textContent = `${own.length} captured`;
  }
  list(byId("taught"), objects().map((name) => [name, ""]), option);
  list(byId("objects"), objects().map((name) => [name, samples.get(name)?.length ?? 0, live.includes(name)]), objectRow);
  byId("no-objects").hidden = objects().length > 0;
  byId("enough").textContent = enough(shown.poses.length);
  byId("capture").disabled = byId("dozen").disabled = !named;
  byId("dozen").textContent = series ? "Stop" : "Capture a dozen";
  byId("train").disabled = training.state === "running" || shown.poses.length < FEWEST;
  byId("restore").disabled = training.state === "running" || !training.canRestore;
}

async function refresh() {
  const { rig } = chosen;
  const [listing] = await Promise.all([api("samples", { query: { rig } }), refreshTraining()]);
  if (rig !== chosen.rig) return;
  [samples, live] = [new Map(Object.entries(listing.labels)), listing.live];
  byId("folder").textContent = listing.folder;
  show();
}

async function capture(name) {
  const { rig } = chosen;
  await settled();
  await api("samples", { method: "POST", body: { rig, label: name } });
  await refreshJob();
}

/** A pose that is refused is tried again, since a hand may have been in view. */
async function captureDozen() {
  const own = (series = series ? null : { name: label(), rig: chosen.rig });
  show();
  try {
    for (let [poses, refusals] = [0, 0]; own && poses < DOZEN; ) {
      if (byId("simulator").hidden) await pause(TIME_TO_MOVE_MS);
      if (series !== own || chosen.rig !== own.rig) break;
      try {
        await capture(own.name);
        [poses, refusals] = [poses + 1, 0];
      } catch (error) {
        if ((refusals += 1) === MOST_REFUSALS) throw error;
        toast(error.message, true);
      }
    }
  } finally {
    if (series === own) series = null;
    show();
  }
}

async function restore() {
  if (!(await ask("Bring back the models from before the last change?", "Restore"))) return;
  await change("restore", { method: "POST", query: { rig: chosen.rig } });
  toast("The previous models are live.");
}

byId("label").addEventListener("input", show);
byId("capture").addEventListener("click", action(() => capture(label())));
byId("capture-bare").addEventListener("click", action(() => capture(BARE[0])));
byId("dozen").addEventListener("click", () => action(captureDozen)());
byId("train").addEventListener("click", action(() => train(chosen.rig, label())));
byId("restore").addEventListener("click", action(restore));
training.addEventListener("change", show);
job.addEventListener("change", () => document.body.dataset.view === "teach" && action(refresh)());
