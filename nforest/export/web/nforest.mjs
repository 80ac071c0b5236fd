// nforest for browsers and node, from the files beside this one. nforest.d.mts describes it.

import { open } from "./binding.mjs";

export async function load({
  model = new URL("model.bin", import.meta.url),
  wasm = new URL("nforest.wasm", import.meta.url),
  ...options
} = {}) {
  return open(model, wasm, options);
}
