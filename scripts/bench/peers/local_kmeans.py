"""scikit-learn or faiss on one machine, at 20 iterations, with the cost measured on all rows."""

from typing import Any

import numpy as np

from scripts.bench.peers import common


def main() -> None:
    given = common.arguments()
    points = common.read_all(given.input)
    centers: Any
    if given.variant == "faiss":
        import faiss

        model = faiss.Kmeans(points.shape[1], given.k, niter=20, seed=0)
        model.train(points)
        centers, label = model.centroids, model.index.search(points, 1)[1][:, 0]
    else:
        from sklearn.cluster import KMeans

        fitted = KMeans(given.k, max_iter=20, random_state=0).fit(points)
        centers, label = fitted.cluster_centers_, fitted.labels_
    # Both libraries' own sums are in float32, which drifts by a percent over millions of rows.
    parts = (slice(start, start + 8192) for start in range(0, len(points), 8192))
    common.report(
        cost=sum(float(np.square(points[part] - centers[label[part]]).sum(dtype=np.float64)) for part in parts)
    )


if __name__ == "__main__":
    main()
