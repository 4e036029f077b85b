"""The zoom-out method of Shimoda and Yanai: SVMs on superpixels, with saliency for background."""
