"""The farthest-first order on one machine. `--variant` is numpy, scikit-matter, fpsample or rdkit."""

import numpy as np
import pyarrow.parquet as pq

from scripts.bench.peers import common


def on_bits(path: str, k: int, variant: str) -> float:
    cells = pq.read_table(path)["features"].to_pylist()
    if variant == "rdkit":
        from rdkit import DataStructs
        from rdkit.SimDivFilters.rdSimDivPickers import MaxMinPicker

        fingerprints = [DataStructs.CreateFromBinaryText(cell) for cell in cells]
        return float(MaxMinPicker().LazyBitVectorPickWithThreshold(fingerprints, len(cells), k, 0.0, [0])[1])
    words = np.ascontiguousarray(np.frombuffer(b"".join(cells), np.uint64).reshape(len(cells), -1).T)
    counts, running = np.bitwise_count(words).sum(axis=0, dtype=np.uint16), np.full(len(cells), np.inf, np.float32)
    for _ in range(k):
        pick = running.argmax()
        shared = np.zeros(len(cells), np.uint16)
        for word in words:
            shared += np.bitwise_count(word & word[pick])
        np.minimum(running, 1 - shared / np.maximum(counts + counts[pick] - shared, 1, dtype=np.float32), out=running)
    return float(running.max())


def on_numbers(path: str, k: int, variant: str, metric: str) -> float:
    points = common.read_all(path)
    if metric == "cosine":
        points /= np.linalg.norm(points, axis=1)[:, None]
    if variant == "numpy":
        picks = common.farthest_first(points, k)[0]
    elif variant == "scikit-matter":
        from skmatter.sample_selection import FPS

        picks = FPS(n_to_select=k, initialize=0).fit(points).selected_idx_
    else:
        import fpsample

        has_tree = points.shape[1] <= 8
        picks = (
            fpsample.bucket_fps_kdline_sampling(points, k, h=9)
            if has_tree
            else fpsample.fps_sampling(points, k, start_idx=0)
        )
    gap = float(np.linalg.norm(points[picks[:-1]] - points[picks[-1]], axis=1).min())
    return gap**2 / 2 if metric == "cosine" else gap


if __name__ == "__main__":
    given = common.arguments()
    if given.metric == "tanimoto":
        common.report(last_gap=on_bits(given.input, given.k, given.variant))
    else:
        common.report(last_gap=on_numbers(given.input, given.k, given.variant, given.metric))
