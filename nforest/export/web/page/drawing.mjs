// Draws a picture and its shapes. Sizes are in the screen's pixels, whatever the picture's are.

const HUES = [155, 40, 320, 200, 275, 15];
// From near the nose's tip, in the head's millimetres: to its left, up, and ahead.
const NOSE = [0, 38, -42];
const AXES = { "#ff5d6c": [55, 0, 0], "#ffd84d": [0, -55, 0], "#4db5ff": [0, 0, -70] };

/** `layers` is the set of what to draw. A camera's picture is `mirrored`, as people expect. */
export function draw(canvas, { picture, shapes, mirrored }, connections, layers) {
  const { clientWidth: width, clientHeight: height } = canvas;
  [canvas.width, canvas.height] = [width, height].map((side) => side * devicePixelRatio);
  const pen = canvas.getContext("2d");
  const zoomed = layers.has("zoom") && shapes.length > 0;
  const whole = [0, 0, picture.width, picture.height];
  const [left, top, right, bottom] = zoomed ? boxRound(shapes) : whole;
  const scale = Math.min(width / (right - left), height / (bottom - top));

  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.translate(width / 2, height / 2);
  pen.scale(mirrored ? -scale : scale, scale);
  pen.translate(-(left + right) / 2, -(top + bottom) / 2);
  pen.imageSmoothingQuality = "high";
  pen.drawImage(picture, 0, 0);
  pen.translate(0.5, 0.5); // a point with whole numbers is a pixel's centre
  pen.lineCap = "round";

  shapes.forEach((shape, row) => {
    const colour = `hsl(${HUES[(shape.id ?? row) % HUES.length]} 100% 60%)`;
    const [x0, y0, x1, y1] = shape.box;
    const size = Math.max(x1 - x0, y1 - y0) * scale;
    const weight = within(size / 160, 1, 2.4) / scale;
    const crowding = Math.sqrt(shape.hidden.length); // fewer landmarks get larger dots
    const radius = within(within(size / 9, 13, 42) / crowding, 0.8, 5) / scale;
    if (layers.has("mesh")) drawLines(pen, shape, connections, colour, weight);
    if (layers.has("points")) drawPoints(pen, shape, colour, radius);
    if (layers.has("pose") && shape.transform) drawAxes(pen, shape.transform, picture, weight);
  });
}

function within(value, least, most) {
  return Math.min(Math.max(value, least), most);
}

function boxRound(shapes) {
  const [left, top, right, bottom] = [Math.min, Math.min, Math.max, Math.max].map((outer, side) =>
    outer(...shapes.map(({ box }) => box[side])),
  );
  const room = 1 + (0.3 * Math.max(right - left, bottom - top)) / shapes.length;
  return [left - room, top - room, right + room, bottom + room];
}

function drawLines(pen, { points }, { mesh = [], ...outlines }, colour, weight) {
  const stroke = (pairs, style, width) => {
    pen.beginPath();
    for (const [a, b] of pairs) {
      pen.moveTo(points[2 * a], points[2 * a + 1]);
      pen.lineTo(points[2 * b], points[2 * b + 1]);
    }
    Object.assign(pen, { strokeStyle: style, lineWidth: width }).stroke();
  };
  stroke(mesh, "#fff8", 0.4 * weight);
  stroke(Object.values(outlines).flat(), colour, weight);
}

/** A hidden point is faint. */
function drawPoints(pen, { points, hidden }, colour, radius) {
  pen.fillStyle = colour;
  for (let i = 0; 2 * i < points.length; i++) {
    pen.globalAlpha = hidden[i] ? 0.4 : 1;
    pen.beginPath();
    pen.arc(points[2 * i], points[2 * i + 1], radius, 0, 2 * Math.PI);
    pen.fill();
  }
  pen.globalAlpha = 1;
}

/** Where the camera sees a place on the head. It is NaN, and so not drawn, if the pose is unknown. */
function projected(place, transform, { width, height }) {
  const [x, y, z] = [0, 4, 8].map((row) =>
    place.reduce((sum, value, i) => sum + transform[row + i] * value, transform[row + 3]),
  );
  const focal = Math.max(width, height);
  return [(width - 1) / 2 + (focal * x) / z, (height - 1) / 2 + (focal * y) / z];
}

function drawAxes(pen, transform, picture, weight) {
  for (const [colour, axis] of Object.entries(AXES)) {
    const end = NOSE.map((value, i) => value + axis[i]);
    pen.beginPath();
    pen.moveTo(...projected(NOSE, transform, picture));
    pen.lineTo(...projected(end, transform, picture));
    Object.assign(pen, { strokeStyle: "#0008", lineWidth: 3.2 * weight }).stroke();
    Object.assign(pen, { strokeStyle: colour, lineWidth: 2 * weight }).stroke();
  }
}
