// Photos and the camera, as canvases. Each failure is an error that tells a visitor what to do.

const LONGEST = 2048; // a larger picture is shrunk to this

const CAMERA_PROBLEMS = {
  NotAllowedError:
    "The camera is not allowed. Allow it in this site's settings and try again, or choose a photo.",
  NotFoundError: "No camera was found. Connect one and try again, or choose a photo.",
  NotReadableError: "The camera is busy. Close any other program that uses it, and try again.",
};

/** Copies a picture to a canvas, and gives that with its pixels. */
export function captured(source, width, height, picture = document.createElement("canvas")) {
  const scale = Math.min(1, LONGEST / Math.max(width, height));
  [picture.width, picture.height] = [width, height].map((side) => Math.ceil(side * scale));
  const pen = picture.getContext("2d", { willReadFrequently: true });
  pen.imageSmoothingQuality = "high";
  pen.drawImage(source, 0, 0, picture.width, picture.height);
  return { picture, pixels: pen.getImageData(0, 0, picture.width, picture.height) };
}

export async function readPhoto(file) {
  const image = Object.assign(new Image(), { src: URL.createObjectURL(file) });
  try {
    await image.decode();
    return captured(image, image.naturalWidth, image.naturalHeight);
  } catch (cause) {
    const advice = /\.hei[cf]$/i.test(file.name)
      ? "Save it as a JPEG, and try again."
      : "Try a JPEG, PNG or WebP file.";
    throw new Error(`“${file.name}” is not a photo that this browser can read. ${advice}`, {
      cause,
    });
  } finally {
    URL.revokeObjectURL(image.src);
  }
}

/** A video element that plays the camera. */
export async function openCamera() {
  if (!navigator.mediaDevices) {
    throw new Error("The camera works only over HTTPS, or on localhost. You can choose a photo.");
  }
  const video = Object.assign(document.createElement("video"), { muted: true, playsInline: true });
  try {
    video.srcObject = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "user" } });
    await video.play();
    return video;
  } catch (cause) {
    closeCamera(video);
    const otherwise = "The camera did not start. Try again, or choose a photo.";
    throw new Error(CAMERA_PROBLEMS[cause.name] ?? otherwise, { cause });
  }
}

export function closeCamera(video) {
  video.srcObject?.getTracks().forEach((track) => track.stop());
}
