// Models and trackers, which carry pixels into an instance of nforest.wasm, and shapes out of it.

import { amount, asImage, asRows, asSearch, bytesOf, flag, noOthers, whole } from "./inputs.mjs";

const SHAPE_WORDS = 13; // of nf_shape
const GROUP_WORDS = 3; // of nf_group
const UNLESS_FOUND = -1; // NF_UNLESS_FOUND

export async function open(model, wasm, { capacity = 1000, ...others }) {
  noOthers(others);
  const compiled = bytesOf(wasm).then(WebAssembly.compile);
  const [module, data] = await Promise.all([compiled, bytesOf(model)]);
  const bind = async () => new Binding(await WebAssembly.instantiate(module, { Math }), data);
  const binding = await bind();
  binding.call("createContext", whole("capacity", capacity));
  return new Model(binding, bind, capacity);
}

// Each model and each tracker has an instance to itself, so the garbage collector frees its memory.
class Model {
  #binding;
  #bind;
  #capacity;

  constructor(binding, bind, capacity) {
    [this.#binding, this.#bind, this.#capacity] = [binding, bind, capacity];
    Object.assign(this, binding.info);
  }

  find(image, search = {}) {
    this.#binding.exports.setSearch(...asSearch(search));
    return this.#binding.run("find", asImage(image));
  }

  fit(image, boxes) {
    return this.#binding.run("fit", asImage(image), asRows("boxes", boxes, 4), 4);
  }

  refit(image, points) {
    const length = 2 * this.#binding.info.landmarks;
    return this.#binding.run("refit", asImage(image), asRows("points", points, length), length);
  }

  async tracker({
    minConfidence,
    smooth = true,
    find = this.finds,
    shares = 10,
    count,
    ...search
  } = {}) {
    const binding = await this.#bind();
    binding.exports.setSearch(...asSearch(search));
    binding.call(
      "createTracker",
      this.#capacity,
      minConfidence === undefined ? UNLESS_FOUND : amount("minConfidence", minConfidence),
      flag("smooth", smooth),
      flag("find", find),
      whole("shares", shares),
      count === undefined ? 0 : whole("count", count),
    );
    return new Tracker(binding);
  }
}

class Tracker {
  #binding;

  constructor(binding) {
    this.#binding = binding;
  }

  update(image, boxes = []) {
    return this.#binding.run("track", asImage(image), asRows("boxes", boxes, 4), 4);
  }

  reset() {
    this.#binding.exports.reset();
  }
}

class Binding {
  constructor({ exports }, data) {
    this.exports = exports;
    const address = granted(exports.allocate(data.length));
    new Uint8Array(this.#memory).set(data, address);
    this.call("createModel", address, data.length);
    this.info = this.#info();
  }

  /** Calls a function that returns a status, and throws its message. */
  call(name, ...values) {
    const status = this.exports[name](...values);
    if (status) throw new Error(`nforest: ${this.#text(this.exports.message(status))}`);
  }

  /** Runs `name` on a checked image and on rows of numbers, and copies out its shapes. */
  run(name, { data, width, height, channels, stride }, rows = [], rowLength = 0) {
    const numberBytes = 4 * rows.length * rowLength;
    const address = granted(this.exports.scratch(numberBytes + data.length));
    rows.forEach((row, i) => new Float32Array(this.#memory, address).set(row, i * rowLength));
    new Uint8Array(this.#memory).set(data, address + numberBytes);
    this.exports.setImage(address + numberBytes, width, height, channels, stride);
    this.call(name, address, rows.length);
    const [first, count] = this.#words(this.exports.result(), 2);
    return Array.from({ length: count }, (_, i) => this.#shape(first + 4 * SHAPE_WORDS * i));
  }

  get #memory() {
    return this.exports.memory.buffer; // which is another object once the memory has grown
  }

  #words(address, count) {
    return Array.from(new Int32Array(this.#memory, address, count));
  }

  #floats(address, count) {
    return address ? new Float32Array(this.#memory, address, count).slice() : null;
  }

  #text(address) {
    const bytes = new Uint8Array(this.#memory, address);
    return new TextDecoder().decode(bytes.subarray(0, bytes.indexOf(0)));
  }

  #groups(address, count, arranged = (members) => members) {
    const group = (_, i) => {
      const [name, members, size] = this.#words(address + 4 * GROUP_WORDS * i, GROUP_WORDS);
      return [this.#text(name), arranged(this.#words(members, size))];
    };
    return Object.fromEntries(Array.from({ length: count }, group));
  }

  #info() {
    const words = this.#words(this.exports.info(), 10); // nf_info
    const [landmarks, domains, finds, groupCount, groups, names, terms, ...rest] = words;
    const [face, lineCount, lines] = rest;
    const pairs = (ends) => ends.flatMap((end, i) => (i % 2 ? [[ends[i - 1], end]] : []));
    return {
      landmarks,
      domains,
      finds: Boolean(finds),
      face: Boolean(face),
      names: this.#words(names, landmarks).map((name) => this.#text(name)),
      groups: this.#groups(groups, groupCount),
      connections: this.#groups(lines, lineCount, pairs),
      terms: this.#text(terms),
    };
  }

  #shape(address) {
    const { landmarks, domains } = this.info;
    const words = this.#words(address, SHAPE_WORDS);
    const [points, error, visibility, composition, likelihood, , , id, depth, transform] = words;
    const [confidence, score, , , , yaw, pitch, roll] = this.#floats(address + 20, 8);
    return completed({
      points: this.#floats(points, 2 * landmarks),
      depth: this.#floats(depth, landmarks),
      pose: transform ? { yaw, pitch, roll } : null,
      transform: this.#floats(transform, 16),
      error: this.#floats(error, landmarks),
      visibility: this.#floats(visibility, landmarks),
      composition: this.#floats(composition, domains),
      likelihood: this.#floats(likelihood, landmarks),
      confidence,
      score: score < 0 ? null : score,
      id: id < 0 ? null : id,
    });
  }
}

/** Adds the fields that follow from the others. */
function completed(shape) {
  const { points, likelihood, visibility } = shape;
  const box = [points[0], points[1], points[0], points[1]];
  for (let i = 0; i < points.length; i++) {
    box[i % 2] = Math.min(box[i % 2], points[i]);
    box[2 + (i % 2)] = Math.max(box[2 + (i % 2)], points[i]);
  }
  const hidden = Array.from(likelihood, (value, i) => value === 0 || visibility?.[i] < 0.5);
  return { ...shape, box, hidden };
}

function granted(address) {
  if (!address) throw new RangeError("nforest: there is not enough memory");
  return address;
}
