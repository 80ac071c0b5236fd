// Reads files and elements, and checks what C cannot: types, lengths and the names of options.

const LARGEST = 2 ** 31 - 1;
const CHANNELS = [1, 2, 3, 4];
const FILES = "node:fs/promises"; // by a name, so that bundlers leave it alone
const ELEMENT = /^(HTML(Video|Canvas|Image)Element|OffscreenCanvas|ImageBitmap|VideoFrame)$/;
const tagOf = (value) => value?.[Symbol.toStringTag]; // which holds across frames and workers
let pen; // of the canvas through which elements are read

function refuse(problem) {
  throw new TypeError(`nforest: ${problem}`);
}

function wrong(name, value, advice) {
  refuse(`${name} is ${typeof value === "string" ? `"${value}"` : String(value)}: use ${advice}`);
}

export function whole(name, value) {
  if (Number.isInteger(value) && value >= 1 && value <= LARGEST) return value;
  return wrong(name, value, "a whole number from 1 up");
}

export function amount(name, value) {
  if (typeof value === "number" && value >= 0) return value;
  return wrong(name, value, "a number from 0 up");
}

export function flag(name, value) {
  return typeof value === "boolean" ? value : wrong(name, value, "true or false");
}

/** `others` is what is left of an object of options. */
export function noOthers(others) {
  if (0 in others) refuse("give options by name, in an object"); // a string's letters
  for (const name of Object.keys(others)) refuse(`there is no option named ${name}`);
}

/** The arguments of the instance's `setSearch`. */
export function asSearch({ smallest = 0, minScore, most, rotated = false, ...others }) {
  noOthers(others);
  return [
    amount("smallest", smallest),
    minScore === undefined ? -1 : amount("minScore", minScore),
    most === undefined ? 0 : whole("most", most),
    flag("rotated", rotated),
  ];
}

export async function bytesOf(source) {
  if (source instanceof ArrayBuffer) return new Uint8Array(source).slice();
  if (source instanceof Uint8Array) return new Uint8Array(source);
  const isPath = typeof source === "string" && !/^[a-z][a-z0-9+.-]+:/i.test(source);
  const url = isPath && !globalThis.location ? source : new URL(source, globalThis.location?.href);
  if (typeof url === "string" || url.protocol === "file:") {
    return (await import(/* webpackIgnore: true */ /* @vite-ignore */ FILES)).readFile(url);
  }
  const response = await fetch(url);
  if (!response.ok) throw new Error(`nforest: ${url} answered with status ${response.status}`);
  return new Uint8Array(await response.arrayBuffer());
}

/** The pixels of an element, a bitmap or a video frame, at its own size. */
function pixelsOf(source) {
  const width = source.videoWidth ?? source.naturalWidth ?? source.displayWidth ?? source.width;
  const height =
    source.videoHeight ?? source.naturalHeight ?? source.displayHeight ?? source.height;
  if (source.readyState < 2) refuse("the video has no frame yet: await video.play() first");
  if (source.complete === false) refuse("the image is still loading: await image.decode() first");
  if (!(width && height)) refuse("the picture has no pixels: it is empty, broken or closed");
  if (pen?.canvas.width !== width || pen.canvas.height !== height) {
    pen = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
    pen.globalCompositeOperation = "copy";
  }
  try {
    pen.drawImage(source, 0, 0, width, height);
    return pen.getImageData(0, 0, width, height);
  } catch (error) {
    pen = undefined; // a canvas that was tainted stays so
    if (error.name !== "SecurityError") throw error;
    refuse('the picture is from another origin: load it with crossOrigin = "anonymous"');
  }
}

/** An image with every field filled in, and no bytes after its last pixel. */
export function asImage(given) {
  if (given instanceof Blob) refuse("a file is not decoded yet: await createImageBitmap(file)");
  const image = ELEMENT.test(tagOf(given)) ? pixelsOf(given) : given;
  const { data, width, height } = image ?? {};
  if (!/^Uint8(Clamped)?Array$/.test(tagOf(data))) {
    refuse("give a video, canvas or image element, or { data: Uint8Array, width, height }");
  }
  const pixels = whole("width", width) * whole("height", height);
  const implied = image.stride === undefined ? data.length / pixels : undefined;
  const { channels = implied } = image;
  const sizes = `${data.length} bytes for ${width} by ${height} pixels`;
  if (!CHANNELS.includes(channels)) refuse(`${sizes}: give channels, from 1 to 4`);
  if (CHANNELS.includes(implied) && implied !== channels) {
    refuse(`${sizes} make ${implied} channels, not ${channels}: correct that, or give a stride`);
  }
  const stride = whole("stride", image.stride ?? width * channels);
  const size = (height - 1) * stride + width * channels;
  if (data.length < size) refuse(`the image needs ${size} bytes, and has ${data.length}`);
  return { data: data.subarray(0, size), width, height, channels, stride };
}

/** A list of rows, each of `length` numbers. */
export function asRows(name, rows, length) {
  const isNumber = (value) => typeof value === "number";
  const isRow = (row) => row?.length === length && Array.from(row).every(isNumber);
  if (Array.isArray(rows) && Array.from(rows).every(isRow)) return rows;
  return refuse(`${name} must be a list of arrays, each of ${length} numbers`);
}
