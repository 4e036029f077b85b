"""The FCN method of Shimoda and Yanai: heatmaps times guided-backpropagation saliency."""
