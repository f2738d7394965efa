// Draws a result in layers: preview, contours, features, outlines and labels.
import { svg } from "./page.js";

const dots = (points) => points.map(([x, y]) => `M${x + 0.5} ${y + 0.5}h0`).join("");

/** Each object's name, as a person corrected it. */
export const names = (answer) => answer.objects.map(({ label }, at) => answer.corrected ?? answer.corrections[at + 1] ?? label);

export function verdict(answer) {
  const counts = Object.entries(Object.groupBy(names(answer), (name) => name));
  const named = counts.map(([name, { length }]) => (length > 1 ? `${length} × ${name}` : name)).join(" + ");
  return named || (answer.corrected ?? (answer.errors.length ? "failed" : answer.label));
}

/** Why it did not pass, or what was wrong with it. */
export const reasons = (answer) => [...new Set([...answer.errors, ...Object.values(answer.quality), ...answer.failures.map(({ message }) => message)])];

const kind = ({ label, faults }) => (label === "unknown" ? "unknown" : faults.length ? "faulty" : "named");

function outline(object, at) {
  const [x, y, width, height] = object.box;
  const own = { class: kind(object), "data-object": at + 1 };
  if (!object.outline.length) return svg("rect", { ...own, x, y, width, height, rx: 2 });
  return svg("path", { ...own, d: `M${object.outline.map((point) => point.map((side) => side + 0.5)).join(" ")}Z` });
}

function marks({ faults, pick }, size) {
  const boxes = faults.map(({ box: [x, y, width, height] }) => svg("rect", { class: "fault", x: x - 4, y: y - 4, width: width + 8, height: height + 8 }));
  if (!pick) return boxes;
  const [x, y] = pick.pixel;
  return [...boxes, svg("path", { class: pick.clear ? "pick" : "pick unknown", d: `M${x - size} ${y}h${2 * size}M${x} ${y - size}v${2 * size}` })];
}

/** Each label goes on the nearest line on which it meets no other. */
function labels(answer, size, width, height) {
  const placed = [];
  return answer.objects.flatMap((object, at) => {
    const name = names(answer)[at];
    const text = `${answer.objects.length > 1 ? `${at + 1} ` : ""}${name.length > 24 ? `${name.slice(0, 23)}…` : name}`;
    const half = 0.33 * size * text.length;
    const x = Math.max(Math.min(object.centre[0], width - half), half);
    const lines = [0, 1, -1, 2, -2, 3, -3].map((line) => Math.min(Math.max(object.centre[1] + 1.3 * size * line, size), height - size / 2));
    const y = lines.find((own) => placed.every((other) => Math.abs(other.y - own) > 1.25 * size || Math.abs(other.x - x) > half + other.half));
    if (y === undefined) return [];
    placed.push({ x, y, half });
    return svg("text", { class: kind(object), x, y, "font-size": size }, text);
  });
}

export function draw(picture, scene, isOn = (layer) => layer !== "features") {
  const { width, height, answer } = scene;
  const size = (17 * width) / Math.max(picture.clientWidth, 300);
  const layers = {
    preview: () => (scene.preview ? svg("image", { href: scene.preview, width, height, preserveAspectRatio: "none" }) : ""),
    contours: () => svg("path", { class: "contours", d: scene.contours.map((line) => `M${line.join(" ")}`).join("") }),
    features: () => svg("path", { class: "features", d: dots(scene.features) }),
    outlines: () => svg("g", { class: "outlines" }, ...answer.objects.map(outline), ...answer.objects.flatMap((each) => marks(each, size / 2))),
    labels: () => svg("g", { class: "labels" }, ...labels(answer, size, width, height)),
  };
  picture.setAttribute("viewBox", `0 0 ${width || 4} ${height || 3}`);
  picture.replaceChildren(...Object.entries(layers).filter(([name]) => width && isOn(name)).map(([, make]) => make()));
}
