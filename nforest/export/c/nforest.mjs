// nforest for browsers and node: find, fit and follow shapes. nforest.d.mts describes it.

import { Binding } from "./binding.mjs";
import { amount, asImage, asRows, asSearch, flag, refuseOthers, whole } from "./inputs.mjs";

export async function load({
  model = new URL("model.bin", import.meta.url),
  wasm = new URL("nforest.wasm", import.meta.url),
  capacity = 1000,
  ...others
} = {}) {
  refuseOthers(others);
  const [module, data] = await Promise.all([
    bytesOf(wasm).then(WebAssembly.compile),
    bytesOf(model),
  ]);
  const bind = () => Binding.create(module, data);
  const binding = await bind();
  binding.call("createContext", whole("capacity", capacity));
  return new Model(binding, bind, capacity);
}

async function bytesOf(source) {
  if (source instanceof ArrayBuffer) return new Uint8Array(source).slice();
  if (source instanceof Uint8Array) return new Uint8Array(source);
  const isPath = typeof source === "string" && !/^[a-z][a-z0-9+.-]+:/i.test(source);
  const url = isPath && !globalThis.location ? source : new URL(source, globalThis.location?.href);
  if (typeof url === "string" || url.protocol === "file:") {
    const files = await import(/* webpackIgnore: true */ /* @vite-ignore */ "node:fs/promises");
    return files.readFile(url);
  }
  const response = await fetch(url);
  if (!response.ok) throw new Error(`nforest: ${url} answered with status ${response.status}`);
  return new Uint8Array(await response.arrayBuffer());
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
    minConfidence = 0.2,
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
      amount("minConfidence", minConfidence),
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
