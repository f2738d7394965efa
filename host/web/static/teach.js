// Naming an object, showing it, and training.

import { settled } from "./live.js";
import { action, address, api, byId, html, list, option, pause, repeat } from "./page.js";
import { chosen } from "./rigs.js";

const BARE = "empty";
const DOZEN = 12;
const TIME_TO_MOVE_MS = 2000;
let samples = new Map();
let training = { state: "idle" };
let series = null;
// A dropped sample's name can be used again, and its old picture must not be.
let drops = 0;

const label = () => byId("label").value.trim();

function tile(sample) {
  const name = sample.split("/").slice(1).join("/");
  const drop = action(async () => {
    await api("samples", { method: "DELETE", query: { sample } });
    drops += 1;
    await refresh();
  });
  const picture = html("img", { src: address("samples/picture", { sample, drops }), alt: `The mask of ${name}`, loading: "lazy" });
  const button = html("button", { class: "end", "aria-label": `Drop ${name}`, onclick: drop }, "Drop");
  return html("figure", {}, picture, html("figcaption", {}, html("span", { class: "note" }, name), button));
}

function show() {
  const named = label() !== "" && label() !== BARE;
  const shown = { poses: (named && samples.get(label())) || [], bare: samples.get(BARE) ?? [] };
  for (const [id, own] of Object.entries(shown)) {
    list(byId(id), own, tile);
    byId(`no-${id}`).hidden = own.length > 0;
    byId(`${id}-count`).textContent = `${own.length} captured`;
  }
  list(byId("taught"), [...samples.keys()].filter((name) => name !== BARE).map((name) => [name, ""]), option);
  const running = training.state === "running";
  byId("capture").disabled = byId("dozen").disabled = !named;
  byId("dozen").textContent = series ? "Stop" : "Capture a dozen";
  byId("train").disabled = running || !shown.poses.length;
  byId("restore").disabled = running || !training.can_restore;
  byId("progress").hidden = !running;
  byId("progress").value = training.share ?? 0;
  const report = training.state === "done" ? `${training.message}. The job is live.` : training.message ?? "";
  if (byId("report").textContent !== report) byId("report").textContent = report;
  byId("report").className = training.state === "failed" ? "bad" : "";
}

async function refresh() {
  const [listing, latest] = await Promise.all([api("samples"), api("training")]);
  samples = new Map(Object.entries(listing.labels));
  training = latest;
  byId("folder").textContent = listing.folder;
  show();
}

async function capture(name) {
  await settled();
  await api("samples", { method: "POST", body: { rig: chosen.rig, label: name } });
  await refresh();
}

async function captureDozen() {
  const own = (series = series ? null : { name: label(), rig: chosen.rig });
  show();
  try {
    for (let pose = 0; own && pose < DOZEN; pose += 1) {
      if (byId("simulator").hidden) await pause(TIME_TO_MOVE_MS);
      if (series !== own || chosen.rig !== own.rig) break;
      await capture(own.name);
    }
  } finally {
    if (series === own) series = null;
    show();
  }
}

const post = (path, body) => api(path, { method: "POST", body }).then(refresh);

byId("label").addEventListener("input", show);
byId("capture").addEventListener("click", action(() => capture(label())));
byId("capture-bare").addEventListener("click", action(() => capture(BARE)));
byId("dozen").addEventListener("click", () => action(captureDozen)());
byId("train").addEventListener("click", action(() => post("training", { label: label() })));
byId("restore").addEventListener("click", action(() => post("restore")));
document.addEventListener("view", () => document.body.dataset.view === "teach" && action(refresh)());

repeat(500, async () => {
  if (training.state === "running") await refresh();
});
