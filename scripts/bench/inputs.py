"""Benchmark inputs, made from a seed on first use and kept in build/."""

import gzip
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from kcenter_spark.tables import arrow

ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / "build" / "bench-inputs"
FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
NOT_FEATURES = ("id", "label", "name", "countrycode", "population")
FILES = 8
CHUNK_VALUES = 1 << 24


def stored(name: str, chunks: Callable[[], Iterable[np.ndarray]]) -> Path:
    """A Parquet folder of `id` and `features`, with one file for each chunk."""
    folder = FOLDER / name
    if not (folder / "_SUCCESS").exists():
        folder.mkdir(parents=True, exist_ok=True)
        done = 0
        for part, points in enumerate(chunks()):
            table = pa.table(
                {"id": np.arange(done, done + len(points)), "features": arrow.from_features(points, np.float32)}
            )
            pq.write_table(table, folder / f"part-{part:05}.parquet")
            done += len(points)
        (folder / "_SUCCESS").touch()
    return folder


def chunk_sizes(n: int, d: int) -> list[int]:
    count = max(FILES, -(-n * d // CHUNK_VALUES))
    return [n * (part + 1) // count - n * part // count for part in range(count)]


def mixture(n: int, d: int, clusters: int = 100) -> Path:
    """Unit Gaussians whose means are uniform in [-10, 10]^d."""

    def chunks() -> Iterator[np.ndarray]:
        random = np.random.default_rng([n, d, clusters])
        means = random.uniform(-10, 10, (clusters, d)).astype(np.float32)
        for size in chunk_sizes(n, d):
            yield means[random.integers(clusters, size=size)] + random.standard_normal((size, d), np.float32)

    return stored(f"mixture-{n}x{d}-{clusters}", chunks)


def fashion_mnist() -> Path:
    """From Debian's package dataset-fashion-mnist."""

    def chunks() -> list[np.ndarray]:
        files = [FASHION_MNIST / f"{part}-images-idx3-ubyte.gz" for part in ("train", "t10k")]
        pixels = np.concatenate(
            [np.frombuffer(gzip.decompress(file.read_bytes()), np.uint8, offset=16) for file in files]
        )
        return np.array_split(pixels.reshape(-1, 784).astype(np.float32), FILES)

    return stored("fashion-mnist", chunks)


def outside(data: Path, name: str) -> np.ndarray:
    """The features of one of the outside sets, by the name of its file."""
    (path,) = (file for file in data.glob(f"*/{name}*") if file.stem == name or file.suffix == ".parquet")
    table = pq.read_table(path) if path.suffix == ".parquet" else pyarrow.csv.read_csv(path)
    columns = [table[column].to_numpy() for column in table.column_names if column not in NOT_FEATURES]
    return np.column_stack(columns).astype(np.float64, order="C")


def published(file: Path) -> list[dict[str, Any]]:
    return list(pyarrow.csv.read_csv(file).to_pylist())
