// One stored result: its picture, why it failed, correcting one of its objects, and its note.
import { action, address, api, byId, list, option, sentence, toast, when } from "./page.js";
import { choose } from "./rigs.js";
import { draw, names, reasons } from "./scene.js";
import { train } from "./training.js";

/** Says "change" when a stored result has been amended. */
export const amended = new EventTarget();
const correction = byId("correction").elements;
const remark = byId("remark").elements;
let shown = null;

const which = () => (shown.answer.objects.length > 1 ? Number(correction.object.value) : null);

function select(number) {
  const { answer } = shown;
  correction.object.value = number;
  correction.label.value = names(answer)[number - 1] ?? answer.corrected ?? answer.label ?? "";
  byId("undo").hidden = !(answer.corrected || answer.corrections[number]);
  for (const each of byId("stored-scene").querySelectorAll("[data-object]")) each.classList.toggle("chosen", each.dataset.object === `${number}`);
}

export async function open(id, hasEvidence) {
  shown = await api(`history/${id}`);
  const { answer, width } = shown;
  const outcome = { true: "Passed", false: "Failed" }[answer.pass] ?? "Seen";
  byId("detail-title").textContent = `${outcome} on ${answer.rig}${answer.part ? `: part ${answer.part}` : ""}`;
  byId("detail-note").textContent = [
    when(answer.utc_ns) + (answer.clock === "uncertain" ? " (the rig's clock may have been wrong)" : ""),
    answer.job && `by the job ${answer.job}${answer.version ? `, version ${answer.version}` : ""}`,
    (answer.lost || answer.unclean) && "there is a gap before it",
    reasons(answer).length && `why: ${reasons(answer).join("; ")}`,
    !(width || hasEvidence || answer.errors.length) && "its picture is no longer stored",
  ].filter(Boolean).map(sentence).join(" ");
  byId("whole").hidden = !hasEvidence;
  byId("whole").href = address(`history/${id}/evidence`);
  byId("evidence").hidden = Boolean(width) || !hasEvidence;
  if (!byId("evidence").hidden) byId("evidence").src = byId("whole").href;
  byId("which").hidden = answer.objects.length < 2;
  list(correction.object, names(answer).map((name, at) => [at + 1, `${at + 1} ${name}`]), option);
  [remark.note.value, remark.pinned.checked] = [answer.note, answer.pinned];
  // An entry of its own in the history lets Back close it.
  history.pushState("detail", "");
  byId("detail").showModal();
  draw(byId("stored-scene"), shown);
  select(1);
}

function done(message, bad = false) {
  byId("detail").close();
  amended.dispatchEvent(new Event("change"));
  // Going back clears the page's messages.
  addEventListener("popstate", () => toast(message, bad), { once: true });
}

async function correct() {
  const { id } = shown;
  const body = { label: correction.label.value.trim(), object: which() };
  const { learnt, reason, rig, label } = await api(`history/${id}/label`, { method: "PUT", body });
  const refusal = learnt ? await train(rig, label, [id]).catch(({ message }) => message) : sentence(reason);
  if (refusal) return done(`Corrected, but the job has not learnt from it. ${refusal}`, true);
  history.replaceState(null, "", "#teach");
  choose(rig);
  dispatchEvent(new PopStateEvent("popstate"));
  byId("label").value = ["empty", "unknown"].includes(label) ? "" : label;
  toast("Corrected. The job is learning from it.");
}

async function undo() {
  await api(`history/${shown.id}/label`, { method: "DELETE", query: { object: which() } });
  done("Undone. If a version has learnt from it, put an earlier one live, or train again.");
}

async function saveRemark() {
  await api(`history/${shown.id}`, { method: "PATCH", body: { note: remark.note.value, pinned: remark.pinned.checked } });
  done("Saved.");
}

byId("stored-scene").addEventListener("click", ({ target }) => target.dataset.object && select(Number(target.dataset.object)));
correction.object.addEventListener("change", () => select(Number(correction.object.value)));
byId("correction").addEventListener("submit", action(correct));
byId("remark").addEventListener("submit", action(saveRemark));
byId("undo").addEventListener("click", action(undo));
byId("close").addEventListener("click", () => byId("detail").close());
byId("detail").addEventListener("close", () => history.state === "detail" && history.back());
