// Stored results: filters, yield over time, and the commonest causes of failure.
import { action, address, api, byId, html, list, option, percent, plural, when } from "./page.js";
import { amended, open } from "./result.js";
import { verdict } from "./scene.js";

const PAGE = 24;
const MOST_CAUSES = 8;
const TO_COUNT_MS = 60_000;

const filters = byId("filters").elements;
let results = [];
let cause = "";
let asking = 0;

const nanoseconds = (text) => text && `${new Date(text).getTime()}000000`;

function query() {
  const { rig, label, show, since, until } = filters;
  const shown = { pass: { passed: "true" }, fail: { passed: "false" }, pinned: { pinned: "true" } }[show.value];
  return { rig: rig.value, label: label.value, cause, ...shown, since_ns: nanoseconds(since.value), until_ns: nanoseconds(until.value) };
}

function tile({ id, answer, has_observation: kept, has_evidence: hasEvidence }) {
  const source = hasEvidence ? "evidence" : kept && "preview";
  const picture = source
    ? html("img", { src: address(`history/${id}/${source}`), alt: "", loading: "lazy" })
    : html("span", { class: "blank note" }, "no picture");
  const outcome = answer.pass === null ? "" : html("span", { class: `end ${answer.pass ? "good" : "bad"}` }, answer.pass ? "pass" : "fail");
  const isCorrected = answer.corrected || Object.keys(answer.corrections).length;
  const marks = [answer.part && `Part ${answer.part}`, isCorrected && "Corrected", answer.pinned && "Pinned", answer.note].filter(Boolean);
  const notes = [marks.join(" · "), when(answer.utc_ns) + (filters.rig.length > 2 ? ` on ${answer.rig}` : "")].filter(Boolean);
  const caption = html("span", { class: "caption" }, verdict(answer) ?? "not named", outcome, ...notes.map((text) => html("span", { class: "note line" }, text)));
  return html("button", { onclick: action(() => open(id, hasEvidence)) }, picture, caption);
}

function showResults(page) {
  list(byId("results"), results, tile);
  byId("no-results").hidden = results.length > 0;
  byId("older").hidden = page.length < PAGE;
}

function bar({ start_ns: start, answers, passed, failed, most }) {
  const whole = html("div", { title: `${when(start)}: ${plural(answers, "result")}, ${passed} passed, ${failed} failed` }, html("div"));
  whole.style.height = `${(100 * answers) / most}%`;
  whole.firstChild.style.height = `${(100 * failed) / (answers || 1)}%`;
  return whole;
}

function causeButton([name, count, pressed]) {
  const toggle = () => {
    cause = pressed ? "" : name;
    return refresh();
  };
  return html("button", { class: "quiet", "aria-pressed": pressed, onclick: action(toggle) }, `${name.replaceAll("_", " ")} · ${count.toLocaleString()}`);
}

function showCounts({ total, periods, causes, rigs, labels }) {
  const most = Math.max(1, ...periods.map(({ answers }) => answers));
  list(filters.rig, [["", "All rigs"], ...rigs.map((name) => [name, name])], option);
  list(filters.label, [["", "All labels"], ...labels.map((name) => [name, name])], option);
  list(byId("known"), [...new Set([...labels, "unknown"])].map((name) => [name, ""]), option);
  list(byId("chart"), periods.map((each) => ({ ...each, most })), bar);
  const commonest = Object.entries(cause ? { [cause]: 0, ...causes } : causes).slice(0, MOST_CAUSES);
  list(byId("causes"), commonest.map(([name, count]) => [name, count, name === cause]), causeButton);
  const judged = total.passed + total.failed;
  byId("total").textContent = plural(total.answers, "result") + (judged ? `; ${percent(total.passed / judged)} passed, and ${total.failed.toLocaleString()} failed` : "");
  byId("first-time").textContent = periods.length ? when(periods[0].start_ns) : "";
  byId("last-time").textContent = periods.length > 1 ? when(periods.at(-1).start_ns) : "";
}

async function refresh() {
  const turn = (asking += 1);
  const [page, counts] = await Promise.all([
    api("history", { query: { ...query(), count: PAGE }, within: TO_COUNT_MS }),
    api("history/counts", { query: query(), within: TO_COUNT_MS }),
  ]);
  if (turn !== asking) return;
  results = page;
  showCounts(counts);
  showResults(page);
}

async function older() {
  const turn = asking;
  const page = await api("history", { query: { ...query(), count: PAGE, before: results.at(-1).id } });
  if (turn !== asking) return;
  results = [...results, ...page];
  showResults(page);
}

byId("filters").addEventListener("submit", action(refresh));
byId("filters").addEventListener("change", () => action(refresh)());
byId("older").addEventListener("click", action(older));
amended.addEventListener("change", () => action(refresh)());
// Closing a result comes back to this view, which must then keep its place.
let lastView = null;
document.addEventListener("view", () => {
  if (lastView !== (lastView = document.body.dataset.view) && lastView === "history") action(refresh)();
});
