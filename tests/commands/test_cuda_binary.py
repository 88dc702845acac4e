"""What nvcc made of the kernels, read from the program with NVIDIA's own tools."""

import os
import re
import subprocess
from importlib.metadata import files

import pytest

# Lb0 ends the name of a kernel for 8-bit weights, and Lb1 that of one for 4-bit weights.
TENSOR_KERNELS = tuple(
    f"{name}ELb0"
    for name in ("FusedBlockItLj1", "FusedBlockItLj2", "TiledProductItLj2", "TiledProductItLj8")
)
PLAIN_KERNELS = ("FusedBlockIfLj2ELb0", "TiledProductIfLj2ELb0")
STREAMING_KERNELS = ("EncodeByTable", "FindRange", "UnpackWeightsIt")


def tool(name):
    return next(file.locate() for file in files(f"nvidia-cuda-{name}") if file.name == name)


@pytest.fixture
def dump(cuda_build):
    def run(*flags):
        return subprocess.run(
            [tool("cuobjdump"), *flags, cuda_build / "taper"],
            env=os.environ | {"NVDISASM_PATH": str(tool("nvdisasm").parent)},
            capture_output=True,
            text=True,
            check=True,
        ).stdout

    return run


def code_of(listing, kernel):
    (code,) = (part for part in listing.split("Function : ")[1:] if kernel in part.split()[0])
    return code


def test_the_program_has_the_engine_and_loads_no_nvidia_library_at_start(taper, cuda_build):
    cuda = taper.json("doctor", "--device", "cpu")["cuda"]
    assert cuda["cublas"].split(".")[0] == cuda["runtime"].split(".")[0]
    taper.env["LD_DEBUG"] = "files"
    loaded = re.findall(r"file=(\S+)", taper("--version").stderr)
    assert "libc.so.6" in loaded
    assert [name for name in loaded if re.match("lib(cuda|cublas|nv)", name)] == []


def test_it_is_built_for_each_architecture_and_for_later_ones(dump, cuda_build):
    nvcc = re.search(
        "^CMAKE_CUDA_COMPILER:\\w+=(.*)", (cuda_build / "CMakeCache.txt").read_text(), re.M
    )
    offered = subprocess.check_output([nvcc[1], "--list-gpu-code"], text=True).split()
    wanted = {name for name in offered if 70 <= int(name[3:]) <= 90}
    assert {"sm_75", "sm_80", "sm_90"} <= wanted
    assert set(re.findall(r"sm_\d+", dump("--list-elf"))) == wanted
    assert set(re.findall(r"sm_\d+", dump("--list-ptx"))) == {"sm_80"}


def test_no_kernel_spills_or_has_static_shared_memory(dump):
    usages = re.findall(
        r"Function (\S+):\s+REG:\d+ STACK:(\d+) SHARED:(\d+) LOCAL:(\d+)", dump("-res-usage")
    )
    assert len(usages) >= 100
    # From 9.0 on, the figure includes the kilobyte that the system keeps in each block.
    assert [
        usage for usage in usages if usage[1:] not in {("0", "0", "0"), ("0", "1024", "0")}
    ] == []


@pytest.mark.parametrize("architecture", ["sm_75", "sm_80", "sm_90"])
def test_hot_kernels_load_16_bytes_at_a_time_into_tensor_cores(dump, architecture):
    listing = dump("-sass", "-arch", architecture)
    on_tensor_cores = TENSOR_KERNELS if architecture != "sm_75" else ()
    for kernel in on_tensor_cores:
        assert code_of(listing, kernel).count("HMMA.16816.F32.BF16") >= 16
        narrow = code_of(listing, kernel.replace("Lb0", "Lb1"))
        assert narrow.count("HMMA.16816.F32.BF16") >= 16
        assert len(re.findall(r"H(FMA|MUL)2\.BF16", narrow)) >= 16
    for kernel in on_tensor_cores + PLAIN_KERNELS + STREAMING_KERNELS:
        assert len(re.findall(r"LDG\.E\S*\.128\.CONSTANT", code_of(listing, kernel))) >= 4
    for kernel in on_tensor_cores + PLAIN_KERNELS:
        assert code_of(listing, kernel).count("CCTL.E.PF2") >= 4
    for kernel in on_tensor_cores[2:]:
        assert "LDGSTS.E.BYPASS.128" in code_of(listing, kernel)
