"""YOLO datasets, as Ultralytics and Darknet lay them out."""
