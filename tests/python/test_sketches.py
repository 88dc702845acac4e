import subprocess
import sys

import h5py
import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from torch import nn

from taper import Recorder, save, sketches


def engines_bins(taper, tensor):
    save("x.safetensors", {"x": tensor})
    taper("scan", "x.safetensors", "-o", "x.taper")
    with h5py.File("x.taper") as file:
        return file["sketches/0"][:].tolist()


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16", "float8_e4m3fn"])
def test_a_recorded_sketch_is_the_engines(taper, monkeypatch, dtype):
    monkeypatch.setattr(sketches, "_CHUNK", 30_000)
    x = torch.randn(300, 333).to(getattr(torch, dtype))
    x[0, :3] = torch.tensor([torch.nan, -0.0, 0.0]).to(x.dtype)
    with Recorder(nn.Identity(), "run", sketches=True).step() as recorder:
        recorder.add("x", x)
    assert load_file("run/step-0.safetensors")["x"].tolist() == engines_bins(taper, x)
    got, wanted = (taper.json("analyze", path)["results"][0] for path in ("run", "x.safetensors"))
    assert got["sqnr_db"] == pytest.approx(wanted["sqnr_db"], abs=0.02)
    assert got["exact"] == (dtype != "float32")
    assert [got[key] for key in ("amax", "count", "nonfinite")] == [wanted["amax"], x.numel(), 1]
    taper.refuses("compare", "run", "run", cause="has sketches")


def test_squares_carry_into_their_high_word():
    part = np.uint64([[0, 1, 1, 2**63 + 1, 0]])
    assert sketches._merged_bins([part] * 3).tolist() == [[0, 3, 3, 2**63 + 3, 1]]


RANK = """
import os, sys, torch, taper
from torch import distributed as dist
from torch.distributed.tensor import Replicate, Shard, distribute_tensor, init_device_mesh

rank = int(sys.argv[1])
os.environ["GLOO_SOCKET_IFNAME"] = "lo"
dist.init_process_group("gloo", init_method=f"file://{sys.argv[2]}", rank=rank, world_size=2)
x = torch.load("x.pt")
mesh = init_device_mesh("cpu", (2,))
options = dict(every=0, on_nan=True, sketches=True, sharded={"by hand": dist.group.WORLD})
recorder = taper.Recorder(torch.nn.Identity(), "run", **options)
for step in range(2):
    with recorder.step():
        recorder.add("sharded", distribute_tensor(x, mesh, [Shard(0)]))
        recorder.add("replica", distribute_tensor(x, mesh, [Replicate()]))
        recorder.add("by hand", x.chunk(2, 1)[rank])
        recorder.add("own", torch.tensor([torch.nan if step == rank == 1 else 1.0]))
dist.barrier()
dist.destroy_process_group()
"""


def test_two_ranks_merge_shards_to_the_sketch_of_one_and_keep_replicas_apart(taper, tmp_path):
    x = torch.randn(101, 77)
    torch.save(x, "x.pt")
    ranks = [
        subprocess.Popen([sys.executable, "-c", RANK, str(rank), tmp_path / "store"])
        for rank in range(2)
    ]
    assert [rank.wait(120) for rank in ranks] == [0, 0]
    first, second = (load_file(f"run/rank-{rank}/step-1.safetensors") for rank in range(2))
    whole = engines_bins(taper, x)
    for bins in (first["sharded"], first["by hand"], first["replica"], second["replica"]):
        assert bins.tolist() == whole
    assert second.keys() == {"replica", "own"}
    shapes = {own["name"]: own["shape"] for own in taper.json("list", "run")["tensors"]}
    assert (len(shapes), shapes["rank-0/sharded"], shapes["rank-0/by hand"]) == (
        6,
        [101, 77],
        [7777],
    )


def test_a_timeline_of_sketches_says_that_it_estimates(taper):
    for folder, sketched in {"values": False, "sketches": True}.items():
        with Recorder(nn.Identity(), folder, sketches=sketched).step() as recorder:
            recorder.add("x", torch.randn(100, 100))
        assert ("≈" in taper("timeline", folder, "--tensors", "x").stdout) == sketched
