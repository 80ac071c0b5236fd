// The package's entry. The model and the WebAssembly come as text in a module, which every bundler
// carries along with no settings. nforest.d.mts describes it.

import { open } from "./binding.mjs";
import { MODEL, WASM } from "./embedded.mjs";

export async function load({ model = decoded(MODEL), wasm = decoded(WASM), ...options } = {}) {
  return open(model, wasm, options);
}

function decoded(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}
