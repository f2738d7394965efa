// Shows the view that the address names.
import "./calibration.js";
import "./fleet.js";
import "./history.js";
import "./jobs.js";
import "./live.js";
import "./rules.js";
import "./setup.js";
import "./teach.js";
import { byId } from "./page.js";

function showView() {
  const links = [...document.querySelectorAll("nav a")];
  const current = links.find((link) => link.hash === location.hash) ?? links[0];
  const view = (document.body.dataset.view = current.hash.slice(1));
  for (const link of links) link.ariaCurrent = link === current ? "page" : null;
  for (const part of document.querySelectorAll("[data-views]")) part.hidden = !part.dataset.views.split(" ").includes(view);
  for (const dialog of document.querySelectorAll("dialog")) dialog.close("");
  byId("toast").togglePopover(false);
  document.title = `${current.textContent} · OC-Cam`;
  document.dispatchEvent(new Event("view"));
}

addEventListener("popstate", showView);
showView();
