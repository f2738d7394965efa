// Draws a result in layers: preview, contours, features, outlines and labels.

import { svg } from "./page.js";

const dots = (points) => points.map(([x, y]) => `M${x + 0.5} ${y + 0.5}h0`).join("");

function holds([x, y, width, height], [left, top, across, down]) {
  const [middleX, middleY] = [left + across / 2, top + down / 2];
  return middleX > x && middleX < x + width && middleY > y && middleY < y + height;
}

/** One entry for each thing in view: the detections, and the classifier's objects that none of them covers. */
export function things({ detections, objects }) {
  return [...detections, ...objects.filter((object) => !detections.some(({ box }) => holds(box, object.box)))];
}

export function verdict(answer) {
  const names = things(answer).map(({ label }) => label).join(" + ");
  return answer.corrected ?? (names || (answer.errors.length ? "failed" : answer.label));
}

function label({ label: name, score, box: [x, y, width, height] }, size, sceneWidth) {
  const text = `${name} ${score.toFixed(2)}`;
  const left = Math.max(Math.min(x, sceneWidth - 0.62 * size * text.length), 2);
  const caption = svg("text", { x: left, y: Math.max(y - 0.4 * size, size), "font-size": size }, text);
  return svg("g", {}, svg("rect", { x, y, width, height, rx: 2 }), caption);
}

export function draw(picture, scene, isOn = (layer) => layer !== "features") {
  const { width, height, answer } = scene;
  const size = (17 * width) / Math.max(picture.clientWidth, 300);
  const layers = {
    preview: () => (scene.preview ? svg("image", { href: scene.preview, width, height, preserveAspectRatio: "none" }) : ""),
    contours: () => svg("path", { class: "contours", d: scene.contours.map((line) => `M${line.join(" ")}`).join("") }),
    features: () => svg("path", { class: "features", d: dots(scene.features) }),
    outlines: () => svg("path", { class: "outlines", d: answer.detections.map(({ outline }) => `M${outline.join(" ")}Z`).join("") }),
    labels: () => svg("g", { class: "labels" }, ...things(answer).map((thing) => label(thing, size, width))),
  };
  picture.setAttribute("viewBox", `0 0 ${width || 4} ${height || 3}`);
  picture.replaceChildren(...Object.entries(layers).filter(([name]) => isOn(name)).map(([, make]) => make()));
}
