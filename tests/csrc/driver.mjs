// Obeys the commands of tests/drivers.py with WebAssembly, and answers each with a line of JSON.

import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

const { load } = await import(pathToFileURL(`${process.argv[2]}/nforest.mjs`));
let model, tracker, image;

function search(smallest, minScore, most, rotated) {
  return {
    smallest,
    ...(minScore !== -1 && { minScore }),
    ...(most && { most }),
    rotated: !!rotated,
  };
}

function rows(count, length, ...values) {
  return Array.from({ length: count }, (_, i) => values.slice(i * length, (i + 1) * length));
}

const commands = {
  async model(name, capacity) {
    model = await load({ model: readFileSync(name), capacity });
  },
  image(name, width, height, channels, stride) {
    image = { data: readFileSync(name), width, height, channels, stride };
  },
  async tracker(...values) {
    const [minConfidence, smooth, find, shares, count] = values.slice(4);
    const options = {
      ...(minConfidence >= 0 && { minConfidence }),
      smooth: !!smooth,
      find: !!find,
      shares,
      ...(count && { count }),
    };
    tracker = await model.tracker({ ...options, ...search(...values) });
  },
  find: (...values) => model.find(image, search(...values)),
  fit: (...values) => model.fit(image, rows(...values)),
  refit: (...values) => model.refit(image, rows(...values)),
  track: (...values) => tracker.update(image, rows(...values)),
  reset: () => tracker.reset(),
};

function plain(key, value) {
  if (key === "pose" && value) return [value.yaw, value.pitch, value.roll];
  return value instanceof Float32Array ? Array.from(value) : value;
}

for await (const line of createInterface(process.stdin)) {
  const [command, ...words] = line.split(" ");
  try {
    const shapes = await commands[command](
      ...words.map((word) => (/\.bin$/.test(word) ? word : +word)),
    );
    console.log(JSON.stringify({ shapes: shapes ?? [], problem: "" }, plain));
  } catch (error) {
    console.log(JSON.stringify({ problem: error.message }));
  }
}
