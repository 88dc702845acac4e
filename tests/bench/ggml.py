"""A gated block in ggml, which `./dev bench` builds for this processor from llama.cpp's source."""

import ctypes
import os
from ctypes import POINTER, c_bool, c_char_p, c_int, c_int64, c_size_t, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float32]

TYPES = {"F32": 0, "Q4_0": 2, "Q8_0": 8}


class InitParameters(ctypes.Structure):
    _fields_ = (("mem_size", c_size_t), ("mem_buffer", c_void_p), ("no_alloc", c_bool))


class Library:
    """Calls ggml's functions by name. Pointers go as c_void_p, and other numbers as ctypes' own."""

    def __init__(self, folder: Path) -> None:
        ctypes.CDLL(str(folder / "libggml-base.so"), ctypes.RTLD_GLOBAL)
        self.cpu = ctypes.CDLL(str(folder / "libggml-cpu.so"))

    def call(self, name: str, *arguments: object, gives: Any = c_void_p) -> Any:
        function = getattr(self.cpu, f"ggml_{name}")
        function.restype = gives
        result = function(*arguments)
        return c_void_p(result) if gives is c_void_p else result


@cache
def library(folder: Path) -> Library:
    return Library(folder)


def pointer(array: NDArray[Any]) -> c_void_p:
    return c_void_p(array.ctypes.data)


class Block:
    """Holds the weights as llama.cpp would: interleaved where ggml has a kernel for that."""

    def __init__(self, folder: Path, kind: str, matrices: list[Matrix]) -> None:
        self.call = library(folder).call
        self.backend = self.call("backend_cpu_init")
        self.call("backend_cpu_set_n_threads", self.backend, len(os.sched_getaffinity(0)))
        device = self.call("backend_get_device", self.backend)
        for buffer_type in self.buffer_types(device):
            context = self.context()
            self.weights = [self.tensor(context, kind, *own.shape) for own in matrices]
            buffer = self.call("backend_alloc_ctx_tensors_from_buft", context, buffer_type)
            scratch = self.context()
            probe = self.tensor(scratch, "F32", 512, matrices[0].shape[1])
            product = self.call("mul_mat", scratch, self.weights[0], probe)
            if self.call("backend_dev_supports_op", device, product, gives=c_bool):
                self.layout = self.call("backend_buft_name", buffer_type, gives=c_char_p).decode()
                break
            self.call("backend_buffer_free", buffer)
        for tensor, matrix in zip(self.weights, matrices, strict=True):
            codes = np.empty(self.call("nbytes", tensor, gives=c_size_t), np.uint8)
            extents = map(c_int64, (0, *matrix.shape))
            self.call(
                "quantize_chunk", TYPES[kind], pointer(matrix), pointer(codes), *extents, None
            )
            self.copy("set", tensor, codes)

    def buffer_types(self, device: c_void_p) -> list[c_void_p]:
        name = b"ggml_backend_dev_get_extra_bufts"
        address = self.call("backend_reg_get_proc_address", self.call("backend_cpu_reg"), name)
        extra = ctypes.CFUNCTYPE(POINTER(c_void_p), c_void_p)(address.value)(device)
        types: list[c_void_p] = []
        while extra[len(types)]:
            types.append(c_void_p(extra[len(types)]))
        return [*types, self.call("backend_cpu_buffer_type")]

    def context(self) -> Any:
        return self.call("init", InitParameters(1 << 24, None, True))

    def tensor(self, context: c_void_p, kind: str, rows: int, columns: int) -> Any:
        return self.call("new_tensor_2d", context, TYPES[kind], c_int64(columns), c_int64(rows))

    def copy(self, way: str, tensor: c_void_p, array: NDArray[Any]) -> None:
        extent = (c_size_t(0), c_size_t(array.nbytes))
        self.call(f"backend_tensor_{way}", tensor, pointer(array), *extent)

    def prepare(self, tokens: Matrix) -> Matrix:
        """Builds the graph for these tokens, runs it once, and returns its output."""
        context = self.context()
        gate, up, down = self.weights
        given = self.tensor(context, "F32", *tokens.shape)
        products = [self.call("mul_mat", context, own, given) for own in (gate, up)]
        result = self.call("mul_mat", context, down, self.call("swiglu_split", context, *products))
        self.graph = self.call("new_graph", context)
        self.call("build_forward_expand", self.graph, result)
        self.call("backend_alloc_ctx_tensors", context, self.backend)
        self.copy("set", given, tokens)
        self.run()
        output = np.empty_like(tokens)
        self.copy("get", result, output)
        return output

    def run(self) -> None:
        if self.call("backend_graph_compute", self.backend, self.graph, gives=c_int) != 0:
            raise RuntimeError("ggml could not compute its graph")
