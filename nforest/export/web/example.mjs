// Prints "x y x y ..." for each shape in a binary PGM or PPM photo, as example.c does.
//
//     node example.mjs PHOTO [REPEATS [LEFT TOP RIGHT BOTTOM]]

import { readFileSync } from "node:fs";
import { load } from "./nforest.mjs";

function readPhoto(path) {
  const bytes = readFileSync(path);
  const gap = String.raw`(?:\s|#[^\r\n]*[\r\n])+`;
  const header = new RegExp(String.raw`^P([56])${gap}(\d+)${gap}(\d+)${gap}255\s`);
  const [text, kind, width, height] = header.exec(bytes.toString("latin1", 0, 65536)) ?? [];
  if (!text) throw new Error(`${path}: it is not a binary PGM or PPM file of 8 bits`);
  const channels = kind === "5" ? 1 : 3;
  return { data: bytes.subarray(text.length), width: +width, height: +height, channels };
}

async function main([path, repeats = "1", ...corners]) {
  if (!path || !(+repeats >= 1 && +repeats <= 1e9) || ![0, 4].includes(corners.length)) {
    throw new Error("usage: PHOTO [REPEATS [LEFT TOP RIGHT BOTTOM]]");
  }
  const [image, model, box] = [readPhoto(path), await load(), corners.map(Number)];
  let shapes;
  for (let i = 0; i < Math.floor(repeats); i++) {
    shapes = box.length ? model.fit(image, [box]) : model.find(image);
  }
  for (const { points } of shapes) console.log(Array.from(points, (x) => x.toFixed(3)).join(" "));
}

await main(process.argv.slice(2)).catch((error) => {
  console.error(`example: ${error.message}`);
  process.exitCode = 1;
});
