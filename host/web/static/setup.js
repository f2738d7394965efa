// The raw frames, each beside its shadows.

import { action, api, byId, html } from "./page.js";
import { chosen } from "./rigs.js";

function figure({ caption, frame, shadows }) {
  const pictures = [html("img", { src: frame, alt: `The frame for ${caption}` })];
  if (shadows) pictures.push(html("img", { src: shadows, alt: `The shadows for ${caption}` }));
  return html("figure", {}, ...pictures, html("figcaption", {}, shadows ? `Flash at ${caption}` : "No flash"));
}

async function look() {
  const { rig } = chosen;
  const frames = await api("frames", { method: "POST", body: { rig } });
  if (rig !== chosen.rig) return;
  byId("frames").replaceChildren(...frames.map(figure));
  byId("no-frames").hidden = true;
}

// Opening the view captures nothing: on a conveyor that would be one result too many.
byId("look").addEventListener("click", action(look));
chosen.addEventListener("change", () => {
  byId("frames").replaceChildren();
  byId("no-frames").hidden = false;
});
