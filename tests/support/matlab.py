"""MATLAB files in the layouts of SBD and MCG."""

import io

import numpy as np
import scipy.io


def encode_sbd_mask(labels, variable="GTcls", compressed=True):
    """Returns `labels` as the field `Segmentation` of the struct `variable`."""
    return _encode_variables({variable: {"Segmentation": np.asarray(labels)}}, compressed)


def encode_mcg_file(superpixels, proposals, scores, nested=False):
    """As MATLAB saves it: superpixels count from 1, and each proposal is a cell of them."""
    labels = np.empty((len(proposals), 1), object)
    for index, proposal in enumerate(proposals):
        labels[index, 0] = np.array([proposal], np.uint32)
    fields = {"superpixels": np.uint32(superpixels), "labels": labels, "scores": np.c_[scores]}
    return _encode_variables({"candidates": fields} if nested else fields, compressed=False)


def _encode_variables(variables, compressed):
    file = io.BytesIO()
    scipy.io.savemat(file, variables, do_compression=compressed)
    return file.getvalue()
