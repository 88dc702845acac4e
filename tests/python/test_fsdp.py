import os
import subprocess
import sys
from pathlib import Path

import torch


def test_two_ranks_train_as_one_process_that_takes_both_their_batches(tmp_path):
    script = Path(__file__).with_name("fsdp_run.py")
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    subprocess.run([sys.executable, script], cwd=tmp_path, check=True, env=environment, timeout=100)
    alone = torch.load(tmp_path / "alone.pt")
    for rank in (0, 1):
        results, saved_bytes = torch.load(tmp_path / f"rank-{rank}.pt")
        for name, (weights, history) in alone.items():
            assert results[name][1] == history
            torch.testing.assert_close(results[name][0], weights, rtol=0, atol=0)
        # Only the second rank has the spike, at step 10.
        scaled, protected = results["scaled"][1], results["protected"][1]
        assert scaled[10][:2] == (scaled[9][0] / 2, scaled[9][1] + 1)
        assert [layers for _, _, layers in protected[9:13]] == [[], ["0", "1"], ["0", "1"], []]
        assert saved_bytes == 512 * 4
