"""Components that several methods share: the VGG16 image classifier and its saliency."""
