"""Read a file with Ray Data, in tasks that each decode chunks of their own.

python examples/read_with_ray.py /tmp/run
"""

import numpy as np
import ray.data
import sample_data
from numpy.typing import NDArray

from batchmill.ray import Datasource


def main() -> None:
    def add_norm(batch: dict[str, NDArray[np.generic]]) -> dict[str, NDArray[np.generic]]:
        return {"y": batch["y"], "norm": np.linalg.norm(batch["x"], axis=1)}

    ds = sample_data.points(sample_data.arguments(__doc__).folder)
    rows = ray.data.read_datasource(Datasource(ds), override_num_blocks=4).map_batches(add_norm)
    norms = np.concatenate([batch["norm"] for batch in rows.iter_batches()])
    print(f"ray: {len(norms)} rows, mean norm {norms.mean():.3f}")


if __name__ == "__main__":
    main()
