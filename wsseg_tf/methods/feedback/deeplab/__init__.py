"""The architecture of Qi et al.: VGG16, DeepLab-LargeFOV, mask proposals and GrabCut."""
