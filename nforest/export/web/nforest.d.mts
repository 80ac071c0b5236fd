// nforest's types. Points are in the image's pixels, with pixel centres on whole numbers.

/** Pixels in rows from the top. An `ImageData` is one. */
export interface Pixels {
  data: Uint8Array | Uint8ClampedArray;
  width: number;
  height: number;
  /** Grey, grey and alpha, RGB or RGBA. Without a stride, the length of the data tells it. */
  channels?: 1 | 2 | 3 | 4;
  /** Bytes from one row to the next. It needs `channels`. */
  stride?: number;
}

/**
 * Pixels, or in a browser a video, image or canvas element, an `OffscreenCanvas`, an `ImageBitmap`
 * or a `VideoFrame`. Points are in its own pixels, whatever size the page shows it at.
 */
export type Picture =
  | Pixels
  | { videoWidth: number }
  | { naturalWidth: number }
  | { displayWidth: number }
  | { width: number; height: number; getContext: Function }
  | { width: number; height: number; close(): void };

/** Degrees, which are 0 for an upright face that looks at the camera. */
export interface Pose {
  /** Positive looks to the image's left. */
  yaw: number;
  /** Positive looks up. */
  pitch: number;
  /** Positive leans clockwise in the image. */
  roll: number;
}

/** Left, top, right and bottom. */
export type Box = ArrayLike<number>;

export interface Shape {
  /** x, y for each landmark. */
  points: Float32Array;
  /** Left, top, right and bottom, tight round the points. */
  box: [number, number, number, number];
  /** Whether each landmark is outside the image, or probably covered. Its point is then a guess. */
  hidden: boolean[];
  /** Each landmark's depth in pixels, growing away from the camera, if the model learned it. */
  depth: Float32Array | null;
  /** A face's pose. Its angles are NaN if the face is lost, or the model cannot tell them. */
  pose: Pose | null;
  /**
   * For a face, 4 by 4 numbers, row by row, from the head to the camera in millimetres: x is right,
   * y down and z away. The focal length is taken to be the image's longer side.
   */
  transform: Float32Array | null;
  /** Each landmark's expected distance from the truth, in pixels. */
  error: Float32Array;
  /** Each landmark's probability of being visible, if the labels taught it. */
  visibility: Float32Array | null;
  /** Each domain's weight, if the model has domains. */
  composition: Float32Array | null;
  /** Each landmark's probability of being visible and in place. It is 0 outside the image. */
  likelihood: Float32Array;
  /** The probability that the fit is good. */
  confidence: number;
  /** The probability that the specimen is there, if it came from `find`. */
  score: number | null;
  /** The same in every frame, if it came from a tracker. */
  id: number | null;
}

export interface Search {
  /** The width in pixels to search down to. By default it is the finder's own. */
  smallest?: number;
  /** The lowest score to give. By default it is 0.5, or 0 where there is no finder. */
  minScore?: number;
  /** The most shapes to give. By default it is the capacity. */
  most?: number;
  /** Look at every angle, and not only within 45 degrees of upright. */
  rotated?: boolean;
}

export interface Tracking extends Search {
  /**
   * A track is lost while its confidence is under this. By default it is 0.2, and a face under
   * that, such as a masked one, is kept while it is found, unless there is a `count`.
   */
  minConfidence?: number;
  /** Steady the points. It is on by default. */
  smooth?: boolean;
  /** Find new specimens. It is on by default if the model can. */
  find?: boolean;
  /** As Python's `detect_every`: a lower one finds newcomers sooner, at more cost. It is 10. */
  shares?: number;
  /** Give exactly the ids 0 to `count - 1` in every frame. A lost one's points are NaN. */
  count?: number;
}

export interface Tracker {
  /** The shapes in the next frame. `boxes` start tracks, unless they are tracked already. */
  update(image: Picture, boxes?: Box[]): Shape[];
  /** Forget every track, as at a cut. */
  reset(): void;
}

export interface Model {
  readonly landmarks: number;
  readonly domains: number;
  /** Whether `find` works, so that no boxes are needed. */
  readonly finds: boolean;
  /** Whether it is a model of faces. */
  readonly face: boolean;
  readonly names: string[];
  /** The landmarks of each group, such as `left_eye`. */
  readonly groups: Record<string, number[]>;
  /** Pairs of landmarks to draw joined, by group. */
  readonly connections: Record<string, [number, number][]>;
  /** The terms on which the model may be used; empty if it states none. */
  readonly terms: string;
  /** The specimens in an image, best first. */
  find(image: Picture, search?: Search): Shape[];
  /** A shape for each box. */
  fit(image: Picture, boxes: Box[]): Shape[];
  /** A shape from the pose of each earlier shape's points. */
  refit(image: Picture, points: ArrayLike<number>[]): Shape[];
  /** A tracker, for one video. */
  tracker(options?: Tracking): Promise<Tracker>;
}

/** A file's bytes, or its address. A relative one is from the page, or in node from the working folder. */
export type Source = string | URL | ArrayBuffer | Uint8Array;

export interface Loading {
  /** By default, the exported model. */
  model?: Source;
  /** By default, the exported WebAssembly. */
  wasm?: Source;
  /** The most shapes that a call can give. By default it is 1000. */
  capacity?: number;
}

export function load(options?: Loading): Promise<Model>;
