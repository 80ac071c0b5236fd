// The example page: draws landmarks on a chosen photo, and on the camera's frames.

import { load } from "./nforest.mjs";

const [controls, photo, camera, status, view, terms] = "controls photo camera status view terms"
  .split(" ")
  .map((id) => document.getElementById(id));
const pen = view.getContext("2d", { willReadFrequently: true });
const LONGEST = 2048; // a larger picture is shrunk to this
let stream = null;

/** Draws a picture, and over it the shapes that `locate` finds in its pixels. */
function show(picture, width, height, locate) {
  const scale = Math.min(1, LONGEST / Math.max(width, height));
  [view.width, view.height] = [width, height].map((side) => Math.ceil(side * scale));
  pen.drawImage(picture, 0, 0, view.width, view.height);
  const pixels = pen.getImageData(0, 0, view.width, view.height);
  const began = performance.now();
  const shapes = locate(pixels);
  const time = (performance.now() - began).toFixed(1);
  shapes.forEach((shape, i) => drawShape(shape, shape.id ?? i));
  view.hidden = false;
  status.textContent = `${shapes.length} ${shapes.length === 1 ? "shape" : "shapes"} in ${time} ms`;
}

function drawShape({ points }, number) {
  const across = points.filter((_, i) => i % 2 === 0);
  const radius = Math.max(1.5, (Math.max(...across) - Math.min(...across)) / 90);
  pen.fillStyle = `hsl(${140 + 67 * number} 100% 55%)`;
  for (let i = 0; i < points.length; i += 2) {
    pen.beginPath();
    pen.arc(points[i] + 0.5, points[i + 1] + 0.5, radius, 0, 2 * Math.PI);
    pen.fill();
  }
}

/** A model that has no finder takes the whole picture as its box. */
function boxesFor(model, { width, height }) {
  return model.finds ? [] : [[0, 0, width - 1, height - 1]];
}

async function showPhoto(model, file) {
  stopCamera();
  const picture = await createImageBitmap(file);
  show(picture, picture.width, picture.height, (pixels) =>
    model.finds ? model.find(pixels) : model.fit(pixels, boxesFor(model, pixels)),
  );
  picture.close();
}

async function runCamera(model) {
  if (!navigator.mediaDevices) throw new Error("The camera needs HTTPS or localhost.");
  const tracker = await model.tracker();
  const video = Object.assign(document.createElement("video"), { muted: true, playsInline: true });
  const granted = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "user" } });
  stopCamera(); // in case a second click came before the first was granted
  video.srcObject = stream = granted;
  camera.textContent = "Stop the camera";
  await video.play();
  for (let shown = -1; stream === granted; await new Promise(requestAnimationFrame)) {
    if (!granted.active) throw new Error("The camera has stopped.");
    if (video.currentTime === shown || !video.videoWidth) continue;
    shown = video.currentTime;
    show(video, video.videoWidth, video.videoHeight, (pixels) =>
      tracker.update(pixels, boxesFor(model, pixels)),
    );
  }
}

function stopCamera() {
  stream?.getTracks().forEach((track) => track.stop());
  stream = null;
  camera.textContent = "Start the camera";
}

function report(error) {
  stopCamera();
  view.hidden = true;
  status.textContent = error.message;
}

function start(model) {
  photo.onchange = () => photo.files.length && showPhoto(model, photo.files[0]).catch(report);
  camera.onclick = () => (stream ? stopCamera() : runCamera(model).catch(report));
  terms.textContent = model.terms;
  controls.disabled = false;
  const advice = model.finds
    ? ""
    : " This model has no finder, so let the specimen fill the picture.";
  status.textContent = `Ready, with ${model.landmarks} landmarks.${advice}`;
}

load().then(start, report);
