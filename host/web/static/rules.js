// Editing the job's rules, and marking a pick point.
import { job, refresh as refreshJob } from "./jobs.js";
import { freeze, scene } from "./live.js";
import { action, api, byId, toast } from "./page.js";
import { chosen } from "./rigs.js";

const text = byId("rules-text");
let saved = { of: null, rules: "" };

function note(message, kind = "note") {
  Object.assign(byId("rules-note"), { textContent: message, className: kind });
}

/** What has been typed and not saved stays, unless it is another rig's or another job's. */
async function refresh() {
  const of = JSON.stringify([chosen.rig, byId("job").value]);
  if (document.body.dataset.view !== "rules") return;
  const { rules } = await api("rules", { query: { rig: chosen.rig } });
  if (of !== JSON.stringify([chosen.rig, byId("job").value])) return;
  if (of !== saved.of) note("");
  if (of !== saved.of || text.value === saved.rules) text.value = rules ?? "";
  saved = { of, rules: rules ?? "" };
  byId("no-job").hidden = rules !== null;
  for (const id of ["rules-text", "save-rules", "as-now", "mark"]) byId(id).disabled = rules === null;
}

async function save() {
  try {
    await api("rules", { method: "PUT", body: { rig: chosen.rig, rules: text.value } });
  } catch (error) {
    return note(`Not saved: ${error.message}`, "bad");
  }
  await refreshJob();
  note("Saved. They judge the next capture.", "good");
}

function requireWhatIsInView() {
  const groups = Object.entries(Object.groupBy(scene?.answer.objects.filter(({ label }) => label !== "unknown") ?? [], ({ label }) => label));
  if (!groups.length) throw new Error("Put the objects that must be there in view first.");
  const tables = groups.map(([label, { length }]) => `[[expect]]\nlabel = ${JSON.stringify(label)}\ncount = ${length}\n`);
  text.value = [text.value.trim() && `${text.value.trim()}\n`, ...tables].filter(Boolean).join("\n");
  note("Not saved yet.", "warn");
}

function marking(on) {
  byId("mark").ariaPressed = on;
  byId("mark").textContent = on ? "Click the object, or cancel" : "Mark on the picture";
  byId("scene").classList.toggle("marking", on);
  freeze(on);
}

async function mark({ clientX, clientY }) {
  if (byId("mark").ariaPressed !== "true" || !scene) return;
  const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(byId("scene").getScreenCTM().inverse());
  const { width, angle } = byId("gripper").elements;
  const body = { rig: chosen.rig, id: scene.id, x: x - 0.5, y: y - 0.5, width: width.valueAsNumber, angle: angle.valueAsNumber };
  marking(false);
  if (text.value !== saved.rules) throw new Error("Save the rules first: the pick point joins them.");
  await api("pick", { method: "POST", body });
  await refreshJob();
  toast("Marked. The next capture shows it as a cross.");
}

text.addEventListener("input", () => note("Not saved yet.", "warn"));
byId("save-rules").addEventListener("click", action(save));
byId("as-now").addEventListener("click", action(requireWhatIsInView));
byId("gripper").addEventListener("submit", action(() => marking(byId("mark").ariaPressed !== "true")));
byId("scene").addEventListener("click", action(mark));
job.addEventListener("change", () => action(refresh)());
for (const [target, name] of [[document, "view"], [chosen, "change"]]) target.addEventListener(name, () => marking(false));
