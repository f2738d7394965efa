// Draws a result in layers: preview, contours, features, outlines and labels.

import { svg } from "./page.js";

const dots = (points) => points.map(([x, y]) => `M${x + 0.5} ${y + 0.5}h0`).join("");

export function verdict(answer) {
  const names = answer.objects.map(({ label }) => label).join(" + ");
  return answer.corrected ?? (names || (answer.errors.length ? "failed" : answer.label));
}

const kind = ({ label: name }) => (name === "unknown" ? "unknown" : "named");

function outline(object) {
  const [x, y, width, height] = object.box;
  if (!object.outline.length) return svg("rect", { class: kind(object), x, y, width, height, rx: 2 });
  return svg("path", { class: kind(object), d: `M${object.outline.map((point) => point.map((side) => side + 0.5)).join(" ")}Z` });
}

function label(object, size, sceneWidth) {
  const text = object.label === "unknown" ? object.label : `${object.label} ${object.score.toFixed(2)}`;
  const half = 0.31 * size * text.length;
  const x = Math.max(Math.min(object.centre[0], sceneWidth - half), half);
  return svg("text", { class: kind(object), x, y: Math.max(object.centre[1], size), "font-size": size }, text);
}

export function draw(picture, scene, isOn = (layer) => layer !== "features") {
  const { width, height, answer } = scene;
  const size = (17 * width) / Math.max(picture.clientWidth, 300);
  const layers = {
    preview: () => (scene.preview ? svg("image", { href: scene.preview, width, height, preserveAspectRatio: "none" }) : ""),
    contours: () => svg("path", { class: "contours", d: scene.contours.map((line) => `M${line.join(" ")}`).join("") }),
    features: () => svg("path", { class: "features", d: dots(scene.features) }),
    outlines: () => svg("g", { class: "outlines" }, ...answer.objects.map(outline)),
    labels: () => svg("g", { class: "labels" }, ...answer.objects.map((object) => label(object, size, width))),
  };
  picture.setAttribute("viewBox", `0 0 ${width || 4} ${height || 3}`);
  picture.replaceChildren(...Object.entries(layers).filter(([name]) => isOn(name)).map(([, make]) => make()));
}
