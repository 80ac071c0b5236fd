// Runs an export's WebAssembly for native.py. It answers each line with a line of JSON.

import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

const folder = process.argv[2];
const [height, width, channels] = process.argv.slice(3).map(Number);
const [bytes, size] = [readFileSync(`${folder}/frames`), height * width * channels];
const frame = (_, i) => ({ data: bytes.subarray(i * size, (i + 1) * size), width, height });
const frames = Array.from({ length: bytes.length / size }, frame);

const began = performance.now();
const model = await (await import(pathToFileURL(`${folder}/nforest.mjs`))).load();
const loaded = performance.now();
model.find(frames[0]);
const start = [loaded - began, performance.now() - began];

const answers = {
  start: () => start,
  count: () => frames.flatMap((image) => model.find(image)).length,
  points: () => frames.map((image) => model.find(image).map((shape) => Array.from(shape.points))),
};
for await (const line of createInterface(process.stdin))
  console.log(JSON.stringify(answers[line]()));
