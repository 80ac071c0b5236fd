"""Use another detector's boxes, here as x, y, width, height: python other_detector.py PHOTO"""

import sys

import cv2

import nforest

image = nforest.read_image(sys.argv[1])
detector = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_default.xml")
found = nforest.load().predict(image, detector.detectMultiScale(image, 1.2, 2), box_format="xywh")
for box, confidence in zip(found.boxes.round(), found.confidence, strict=True):
    print(box, "a face" if confidence > 0.5 else "not a face, or not a good fit")
