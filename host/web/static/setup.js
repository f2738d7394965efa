// The raw frames, each beside its shadows, with a verdict on its LED.
import { action, api, byId, html, sentence, when } from "./page.js";
import { chosen } from "./rigs.js";

const SIDES = ["right", "top right", "top", "top left", "left", "bottom left", "bottom", "bottom right"];

function figure({ caption, frame, shadows, angle, verdict, good }) {
  const pictures = [html("img", { src: frame, alt: `The frame for ${caption}` })];
  if (!shadows) return html("figure", {}, ...pictures, html("figcaption", {}, "No flash"));
  pictures.push(html("img", { src: shadows, alt: `The shadows for ${caption}` }));
  const eighth = (Math.round(angle / 45) % 8 + 8) % 8;
  const said = html("span", { class: { true: "good", false: "bad", null: "note" }[good] }, sentence(verdict));
  return html("figure", {}, ...pictures, html("figcaption", {}, `${"→↗↑↖←↙↓↘"[eighth]} LED at the ${SIDES[eighth]} (${caption})`, said));
}

async function look() {
  const { rig } = chosen;
  const frames = await api("frames", { method: "POST", body: { rig } });
  if (rig !== chosen.rig) return;
  const { utc_ns: time, focus, verdict } = frames.at(-1);
  const faulty = frames.slice(0, -1).filter(({ good }) => good === false).length;
  const sharpness = focus === null ? "Nothing in view shows the focus." : `Focus ${focus} of 100; under 30 is too soft.`;
  const leds = faulty ? `${faulty} of the LEDs ${faulty > 1 ? "need" : "needs"} attention.` : "";
  byId("frames-note").textContent = [`Captured: ${when(time)}.`, leds, sharpness, sentence(verdict)].filter(Boolean).join(" ");
  byId("frames-note").className = faulty || verdict ? "bad" : "";
  byId("frames").replaceChildren(...frames.map(figure));
  byId("no-frames").hidden = true;
}

// Opening the view captures nothing: on a line, the flashes would come in the middle of a cycle.
byId("look").addEventListener("click", action(look));
chosen.addEventListener("change", () => {
  byId("frames").replaceChildren();
  byId("frames-note").textContent = "";
  byId("no-frames").hidden = false;
});
