// Alarms, in a banner over every view; and every rig's version and health.
import { action, api, ask, byId, html, isShowing, list, onView, plural, repeat, when } from "./page.js";

const UPGRADES = { preparing: "preparing an upgrade", trial: "an upgrade is on trial", undone: "its last upgrade was undone" };

async function accept({ rig, kind }) {
  if (!(await ask(`Take ${rig} as it is now for normal? The alarm clears, and its cause stays.`, "Accept"))) return;
  await api("alarms/accept", { method: "POST", body: { rig, kind } });
  await refresh();
}

function raisedRow(alarm) {
  const words = html("span", {}, html("strong", { class: "bad" }, `${alarm.rig || "The host"}: ${alarm.cause}`), html("br"), alarm.advice);
  const button = html("button", { class: "quiet", onclick: action(() => accept(alarm)) }, "Accept as normal");
  return html("li", {}, words, html("span", { class: "note" }, when(alarm.utc_ns)), ...(alarm.acceptable ? [button] : []));
}

function rigRow({ name, up, dials, version, temperature_c: heat, disk_free_mb: free, upgrade }) {
  const facts = [dials && "dials in", heat !== null && `${Math.round(heat)} °C`, free !== null && `${(free / 1000).toFixed(1)} GB free`, UPGRADES[upgrade?.stage]];
  const state = html("span", { class: up ? "good" : "bad" }, up ? "answers" : "silent");
  return html("li", {}, html("strong", {}, name), html("span", { class: "note" }, facts.filter(Boolean).join(" · ")), html("span", {}, version ?? "version unknown"), state);
}

async function refresh() {
  const { raised, latest } = await api("alarms");
  const banner = raised.length === 1 ? raised[0].text : `${plural(raised.length, "alarm")}.`;
  byId("alarm-banner").hidden = !raised.length;
  if (byId("alarm-text").textContent !== banner) byId("alarm-text").textContent = banner;
  if (!isShowing("fleet")) return;
  const { version, rigs } = await api("fleet");
  byId("host-version").textContent = `This host runs ${version}`;
  byId("no-alarms").hidden = raised.length > 0;
  byId("past-alarms").hidden = !latest.length;
  list(byId("alarms"), raised, raisedRow);
  list(byId("fleet-rigs"), rigs, rigRow);
  list(byId("latest-alarms"), latest, ({ utc_ns: time, text }) => html("li", { class: "note" }, `${when(time)} · ${text}`));
}

onView(["fleet"], refresh);
repeat(2000, refresh);
