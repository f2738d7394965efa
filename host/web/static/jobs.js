// The job that the chosen rig runs, and its versions.
import { action, api, ask, byId, html, list, onView, option, percent, toast, when } from "./page.js";
import { chosen } from "./rigs.js";

/** Says "change" whenever the rig's job or its version may be another. */
export const job = new EventTarget();
let seen = "";

export async function putLive(version) {
  await api("jobs/live", { method: "PUT", body: { rig: chosen.rig, version } });
  toast(`Version ${version} is live.`);
  await refresh();
}

function row({ version, utc_ns: time, labels, accuracy, has_rules: ruled, isLive }) {
  const about = labels ? `${labels.join(", ")}${ruled ? "; with rules" : ""} · ${percent(accuracy)} of its poses found` : "damaged";
  const end = isLive
    ? html("strong", { class: "end good" }, "Live")
    : html("button", { class: "end", "aria-label": `Put version ${version} live`, onclick: action(() => putLive(version)) }, "Put live");
  return html("li", {}, html("span", {}, `Version ${version} `, html("span", { class: "note" }, `${when(time)} · ${about}`)), end);
}

export async function refresh() {
  const { rig } = chosen;
  if (!rig) return;
  const found = await api("jobs", { query: { rig } });
  if (rig !== chosen.rig) return;
  list(byId("job"), found.jobs.map(({ name, number }) => [name, number ? `${number}: ${name}` : name]), option);
  byId("job").value = found.job;
  list(byId("versions"), found.versions.map((each) => ({ ...each, isLive: each.version === found.live })), row);
  byId("no-versions").hidden = found.versions.length > 0;
  job.dispatchEvent(new Event("change"));
}

byId("job").addEventListener("change", action(async () => {
  const body = { rig: chosen.rig, job: byId("job").value };
  try {
    if (await ask(`Switch this rig to the job ${body.job}? Its next answer is by that job.`, "Switch")) await api("jobs/running", { method: "PUT", body });
  } finally {
    await refresh();
  }
}));
byId("new-job").addEventListener("click", action(async () => {
  const name = await ask("Name the new job. This rig switches to it at once.", "Create", "");
  if (!name) return;
  await api("jobs", { method: "POST", body: { rig: chosen.rig, job: name } });
  await refresh();
  location.hash = "teach";
}));
chosen.addEventListener("figures", () => {
  if (!chosen.figures) return;
  const { rig, job: name, version, models } = chosen.figures;
  byId("job-version").textContent = version ? `version ${version}` : models.length ? `runs ${models.join(", ")}` : "nothing taught yet";
  if (seen !== (seen = JSON.stringify([rig, name, version]))) refresh().catch(() => (seen = ""));
});
onView(["live", "teach", "rules"], refresh);
