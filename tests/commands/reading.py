"""What the readers' tests share."""

import h5py
import numpy as np
from numpy.testing import assert_array_equal

X = np.arange(24).reshape(2, 3, 4)


def write_hdf5(path, arrays, **options):
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array, **options)


def assert_same(actual, wanted):
    assert actual.keys() == wanted.keys()
    for name, array in wanted.items():
        assert actual[name].shape == array.shape
        assert_array_equal(actual[name], array)


def names(listing, key="tensors"):
    return [entry["name"] for entry in listing[key]]
