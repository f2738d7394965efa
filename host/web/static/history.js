// Stored results: filters, counts over time, and correcting a label.

import { action, address, api, byId, html, list, option, toast } from "./page.js";
import { draw, verdict } from "./scene.js";

const PAGE = 24;
const filters = byId("filters").elements;
let results = [];
let openId = null;
let asking = 0;

const time = (nanoseconds) => (nanoseconds ? new Date(nanoseconds / 1e6).toLocaleString() : "time unknown");
const nanoseconds = (text) => text && `${new Date(text).getTime()}000000`;

function query() {
  const { rig, label, since, until } = filters;
  return { rig: rig.value, label: label.value, since_ns: nanoseconds(since.value), until_ns: nanoseconds(until.value) };
}

async function open(id) {
  const scene = await api(`history/${id}`);
  const { answer } = scene;
  openId = id;
  byId("detail-title").textContent = `${answer.rig}, result ${answer.seq}`;
  byId("detail-note").textContent = [
    time(answer.utc_ns) + (answer.clock === "uncertain" ? " (the rig's clock may have been wrong)" : ""),
    ...(answer.lost || answer.unclean ? ["There is a gap before it"] : []),
    ...answer.errors,
    ...Object.values(answer.quality),
    ...(scene.width || answer.errors.length ? [] : ["Its picture is no longer stored"]),
  ].join(". ");
  byId("correction").elements.label.value = answer.corrected ?? answer.label ?? "";
  byId("detail").showModal();
  draw(byId("stored-scene"), scene);
}

function tile({ id, answer, has_observation: kept }) {
  const picture = kept
    ? html("img", { src: address(`history/${id}/preview`), alt: "", loading: "lazy" })
    : html("span", { class: "blank note" }, "no picture");
  const name = html("span", { class: answer.errors.length ? "bad" : "" }, verdict(answer) ?? "no label");
  const mark = answer.corrected ? html("span", { class: "note" }, "corrected") : "";
  const when = html("span", { class: "note" }, `${answer.rig} · ${time(answer.utc_ns)}`);
  return html("button", { onclick: action(() => open(id)) }, picture, html("span", { class: "caption" }, name, mark, when));
}

function showResults(page) {
  list(byId("results"), results, tile);
  byId("no-results").hidden = results.length > 0;
  if (page) byId("older").hidden = page.length < PAGE;
}

function showCounts({ counts, rigs, labels }) {
  const most = Math.max(1, ...counts.map(([, count]) => count));
  list(filters.rig, [["", "All rigs"], ...rigs.map((name) => [name, name])], option);
  list(filters.label, [["", "All labels"], ...labels.map((name) => [name, name])], option);
  list(byId("known"), labels.map((name) => [name, ""]), option);
  list(byId("chart"), counts, ([start, count]) => {
    const bar = html("div", { title: `${count} from ${time(start)}` });
    bar.style.height = `${(100 * count) / most}%`;
    return bar;
  });
  const total = counts.reduce((sum, [, count]) => sum + count, 0);
  byId("total").textContent = `${total.toLocaleString()} results${total ? `, at most ${most.toLocaleString()} in a bar` : ""}`;
  byId("first-time").textContent = total ? time(counts[0][0]) : "";
  byId("last-time").textContent = total ? time(counts.at(-1)[0]) : "";
}

async function refresh() {
  const turn = (asking += 1);
  const [page, counts] = await Promise.all([api("history", { query: { ...query(), count: PAGE } }), api("history/counts", { query: query() })]);
  if (turn !== asking) return;
  results = page;
  showResults(page);
  showCounts(counts);
}

async function older() {
  const turn = asking;
  const page = await api("history", { query: { ...query(), count: PAGE, before: results.at(-1).id } });
  if (turn !== asking) return;
  results = [...results, ...page];
  showResults(page);
}

async function correct() {
  const [id, label] = [openId, byId("correction").elements.label.value.trim()];
  const { learnt } = await api(`history/${id}/label`, { method: "PUT", body: { label } });
  byId("detail").close();
  for (const result of results.filter((each) => each.id === id)) result.answer.corrected = label;
  showResults();
  toast(learnt ? `Corrected, and added to the training data for ${label}.` : "Corrected. It has no contours to learn from.");
}

byId("filters").addEventListener("submit", action(refresh));
byId("filters").addEventListener("change", () => action(refresh)());
byId("older").addEventListener("click", action(older));
byId("correction").addEventListener("submit", action(correct));
byId("close").addEventListener("click", () => byId("detail").close());
document.addEventListener("view", () => document.body.dataset.view === "history" && action(refresh)());
