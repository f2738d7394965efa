// Calibrating the chosen rig from views of a chessboard.
import { action, address, api, byId, html, list, onView, sentence, toast } from "./page.js";
import { chosen } from "./rigs.js";

const FEWEST_VIEWS = 4;
const ENOUGH_VIEWS = 8;
const board = () => Object.fromEntries(new FormData(byId("board")));

function step(count) {
  if (!count) return "Lay the board flat on the table, with all of it in view. Its centre becomes the origin.";
  return `${count} captured. ${count < ENOUGH_VIEWS ? "Now hold it tilted by about 20 degrees, in a new direction each time." : "That is enough."}`;
}

async function refresh() {
  const { rig } = chosen;
  if (!rig) return;
  const { calibration, views } = await api("calibration", { query: { rig } });
  if (rig !== chosen.rig) return;
  byId("calibration").textContent = calibration ? `Calibrated. ${sentence(calibration)}` : "This rig has no calibration of its own.";
  byId("board-step").textContent = step(views.length);
  byId("calibrate").disabled = views.length < FEWEST_VIEWS;
  byId("clear-boards").disabled = !views.length;
  list(byId("boards"), views, (src, at) => html("figure", {}, html("img", { src, alt: `View ${at + 1} of the board` })));
}

const send = (path, method, more = board) => action(async () => {
  if (!byId("board").reportValidity()) return;
  const { rig } = chosen;
  await api(`calibration${path}`, method === "DELETE" ? { method, query: { rig } } : { method, body: { rig, ...more() } });
  await refresh();
  if (path === "") toast("Calibrated. Answers now have millimetres.");
});

function touches() {
  const rows = byId("touches").value.trim().split("\n").map((line) => line.trim().split(/[\s,;=]+/).map(Number));
  if (rows.some((row) => row.length !== 4 || row.some(Number.isNaN))) throw new Error("Write four numbers on each line.");
  return { touches: rows };
}

byId("capture-board").addEventListener("click", send("/views", "POST"));
byId("clear-boards").addEventListener("click", send("/views", "DELETE"));
byId("calibrate").addEventListener("click", send("", "POST"));
byId("tie").addEventListener("click", send("/robot", "PUT", touches));
byId("board").addEventListener("input", () => (byId("print-board").href = address("calibration/board", board())));
chosen.addEventListener("change", () => document.body.dataset.view === "setup" && action(refresh)());
onView(["setup"], refresh);
