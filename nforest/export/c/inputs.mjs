// Checks what C cannot: JavaScript's types, the lengths of arrays, and the names of options.

const LARGEST = 2 ** 31 - 1;

function refuse(problem) {
  throw new TypeError(`nforest: ${problem}`);
}

export function whole(name, value) {
  if (Number.isInteger(value) && value >= 1 && value <= LARGEST) return value;
  return refuse(`${name} is ${String(value)}: use a whole number from 1 up`);
}

export function amount(name, value) {
  if (typeof value === "number" && value >= 0) return value;
  return refuse(`${name} is ${String(value)}: use a number from 0 up`);
}

export function flag(name, value) {
  return typeof value === "boolean"
    ? value
    : refuse(`${name} is ${String(value)}: use true or false`);
}

/** `others` is what is left of an object of options. */
export function refuseOthers(others) {
  for (const name of Object.keys(others)) refuse(`there is no option named ${name}`);
}

/** The arguments of the instance's `setSearch`. */
export function asSearch({ smallest = 0, minScore, most, rotated = false, ...others }) {
  refuseOthers(others);
  return [
    amount("smallest", smallest),
    minScore === undefined ? -1 : amount("minScore", minScore),
    most === undefined ? 0 : whole("most", most),
    flag("rotated", rotated),
  ];
}

/** An image with every field filled in, and no bytes after its last pixel. */
export function asImage(image) {
  const { data, width, height } = image ?? {};
  if (!/^\[object Uint8(Clamped)?Array]$/.test(Object.prototype.toString.call(data))) {
    refuse("an image is an ImageData, or { data, width, height } with its bytes in a Uint8Array");
  }
  const pixels = whole("width", width) * whole("height", height);
  const { channels = image.stride === undefined ? data.length / pixels : undefined } = image;
  if (![1, 2, 3, 4].includes(channels)) {
    refuse(`${data.length} bytes for ${width} by ${height} pixels: give channels, from 1 to 4`);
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
