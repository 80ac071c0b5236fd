// The demo page: runs the model on a photo or the camera, and says what it found.

import { load } from "../nforest.mjs";
import { draw } from "./drawing.mjs";
import { captured, closeCamera, openCamera, readPhoto } from "./sources.mjs";

const element = (id) => document.getElementById(id);
const median = (values) => [...values].sort((a, b) => a - b)[values.length >> 1];

let model;
let photo = null; // the last photo's scene: its picture, its shapes and their time
let scene = null; // what is shown: that, or the camera's last frame
let video = null; // while the camera runs
let requests = 0; // so that a slow one gives way to a later one

// ---- What the page shows ----

function say(text, isProblem = false) {
  if (element("status").textContent !== text) element("status").textContent = text;
  element("status").classList.toggle("problem", isProblem);
}

function put(id, value, digits, unit) {
  const text = value?.toFixed(digits).replace(/^-(?=0$)/, "");
  element(id).textContent = Number.isFinite(value) ? text.replace("-", "−") + unit : "–";
}

function redraw() {
  const layers = new Set(new FormData(element("layers")).keys());
  if (scene) draw(element("view"), scene, model.connections, layers);
  else element("view").width = 0;
}

function show(next) {
  scene = next;
  document.body.classList.toggle("showing", Boolean(scene));
  redraw();
  const [first] = scene?.shapes ?? [];
  put("time", scene?.time, 1, " ms");
  put("confidence", 100 * first?.confidence, 0, " %");
  for (const angle of ["yaw", "pitch", "roll"]) put(angle, first?.pose?.[angle], 0, "°");

  const [count, noun] = [scene?.shapes.length, model.face ? "face" : "specimen"];
  if (!scene) say("Choose a photo, or start the camera.");
  else if (!model.finds) say(`This model cannot search, so let the ${noun} fill the picture.`);
  else if (count) say(`Found ${count} ${noun}${count > 1 ? "s" : ""}.`);
  else if (video) say(`No ${noun} is in view. Move closer, or add some light.`, true);
  else say(`No ${noun} was found. Try a photo in which it is larger, upright and well lit.`, true);
}

// ---- Running the model ----

/** A model that has no finder takes the whole picture as its box. */
function boxesFor({ width, height }) {
  return model.finds ? [] : [[0, 0, width - 1, height - 1]];
}

/** Runs `job`, and adds its milliseconds to the last few. */
function timed(job, times) {
  const began = performance.now();
  const result = job();
  if (times.push(performance.now() - began) > 30) times.shift();
  return result;
}

async function showPhoto(file) {
  const request = ++requests;
  const { picture, pixels } = await readPhoto(await file);
  if (request !== requests) return;
  const job = () => (model.finds ? model.find(pixels) : model.fit(pixels, boxesFor(pixels)));
  const times = [];
  photo = { picture, shapes: timed(job, times), time: times[0] };
  stopCamera();
  // A browser optimises WebAssembly as it runs, so the first times are not the usual ones.
  while (times.length < 12 && times.length * photo.time < 1000) {
    await new Promise((resolve) => setTimeout(resolve, 100));
    if (request !== requests) return;
    timed(job, times);
    put("time", (photo.time = Math.min(...times)), 1, " ms");
  }
}

async function runCamera() {
  const request = ++requests;
  say("Waiting for the camera. Your browser may ask you to allow it.");
  const tracker = await model.tracker();
  const opened = await openCamera();
  if (request !== requests) return closeCamera(opened);
  video = opened;
  element("camera").textContent = "Stop the camera";
  const [picture, times] = [document.createElement("canvas"), []];
  try {
    for (; video === opened; await nextFrame(opened)) {
      if (!opened.srcObject.active) throw new Error("The camera has stopped. Start it again.");
      if (!opened.videoWidth) continue;
      const { pixels } = captured(opened, opened.videoWidth, opened.videoHeight, picture);
      const shapes = timed(() => tracker.update(pixels, boxesFor(pixels)), times);
      show({ picture, shapes, time: median(times), mirrored: true });
    }
  } finally {
    if (video === opened) stopCamera();
  }
}

/** A camera that is unplugged gives no further frame, so this waits half a second at most. */
function nextFrame(playing) {
  return new Promise((resolve) => {
    if (playing.requestVideoFrameCallback) playing.requestVideoFrameCallback(resolve);
    else requestAnimationFrame(resolve);
    setTimeout(resolve, 500);
  });
}

function stopCamera() {
  if (video) closeCamera(video);
  video = null;
  element("camera").textContent = "Start the camera";
  show(photo);
}

// ---- What a visitor does ----

/** The last photo stays in view. */
function report(error) {
  stopCamera();
  say(error.message, true);
}

function take(files) {
  const file = [...files].find(({ type }) => type.startsWith("image/")) ?? files[0];
  if (file) showPhoto(file).catch(report);
  else report(new Error("That holds no photo. Copy or drag the picture itself, or its file."));
}

function listen() {
  element("photo").onchange = ({ target }) => {
    if (target.files.length) take(target.files);
    target.value = ""; // so that choosing the same photo again is a change
  };
  element("camera").onclick = () => (video ? stopCamera() : runCamera().catch(report));
  element("layers").onchange = redraw;
  new ResizeObserver(redraw).observe(element("stage"));
  const dragging = (on) => document.body.classList.toggle("dragging", on);
  addEventListener("dragover", (event) => (event.preventDefault(), dragging(true)));
  addEventListener("dragleave", () => dragging(false));
  addEventListener("drop", (event) => {
    event.preventDefault();
    dragging(false);
    take(event.dataTransfer.files);
  });
  addEventListener("paste", (event) => take(event.clipboardData.files));
}

function start(loaded) {
  model = loaded;
  document.body.classList.toggle("faces", model.face);
  element("about").textContent = `${model.landmarks}${model.face ? " face" : ""} landmarks`;
  element("terms").textContent = model.terms;
  element("legal").hidden = !model.terms;
  element("lines").hidden = !Object.keys(model.connections).length;
  element("controls").disabled = false;
  listen();
  if (!model.face) return show(null);
  const sample = fetch(new URL("sample.jpg", import.meta.url)).then((answer) => answer.blob());
  showPhoto(sample).catch(() => scene ?? show(null));
}

load().then(start, (error) => {
  const unbuilt = /nforest\.wasm answered/.test(error.message);
  const advice = unbuilt ? "In a C export, run make wasm first." : "Reload, in a recent browser.";
  say(`The model did not load. ${advice} (${error.message})`, true);
});
