"""mIoU, Boundary IoU, box mAP and predicted IoU."""
