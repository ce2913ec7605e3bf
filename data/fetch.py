"""Download the data sets that the repository does not hold: the white wine table and MNIST.

Files go into the folder that MINIGRAD_DATA names, or beside this script when it is not set.
"""

import argparse
import os
import sys
from pathlib import Path

from minigrad.vision.download import DownloadError, download

UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases/wine-quality/"
MNIST_MIRROR = "https://ossci-datasets.s3.amazonaws.com/"

# data set -> (base URL, {path below the base URL and below the data folder: SHA-256})
SOURCES = {
    "wine": (UCI, {"winequality-white.csv": "76c3f809815c17c07212622f776311faeb31e87610d52c26d87d6e361b169836"}),
    "mnist": (
        MNIST_MIRROR,
        {
            "mnist/train-images-idx3-ubyte.gz": "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
            "mnist/train-labels-idx1-ubyte.gz": "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
            "mnist/t10k-images-idx3-ubyte.gz": "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
            "mnist/t10k-labels-idx1-ubyte.gz": "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
        },
    ),
}


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=[*SOURCES, "all"], help="the data set to download")
    wanted = parser.parse_args(argv).name
    folder = Path(os.environ.get("MINIGRAD_DATA") or Path(__file__).parent).expanduser()
    for base_url, files in SOURCES.values() if wanted == "all" else [SOURCES[wanted]]:
        for name, sha256 in files.items():
            try:
                download(base_url + name, folder / name, sha256)
            except DownloadError as error:
                sys.exit(str(error))
            print(folder / name)


if __name__ == "__main__":
    main()
