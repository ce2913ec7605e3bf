"""Download the data sets that the repository does not hold: the white wine table and MNIST.

Files go into the folder that MINIGRAD_DATA names, or beside this script when it is not set.
"""

import argparse
import hashlib
import http.client
import os
import sys
import urllib.request
from pathlib import Path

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


class DownloadError(Exception):
    """A file could not be fetched, or is not the published one."""


def download(url: str, path: Path, sha256: str) -> bool:
    """Save `url` as `path` if its checksum is `sha256`. Return False if the file was already there.

    `path` appears whole or not at all, and an existing file is never overwritten.
    """
    # Written beside its destination, because a rename is atomic only within one file system.
    partial = path.with_name(f"{path.name}.{os.getpid()}.part")
    try:
        if path.exists():
            if hashlib.sha256(path.read_bytes()).hexdigest() != sha256:
                raise DownloadError(f"{path} differs from the published file. Move it away to download it again.")
            return False
        with urllib.request.urlopen(url, timeout=60) as response:
            content = response.read()
        found = hashlib.sha256(content).hexdigest()
        if found != sha256:
            raise DownloadError(f"{url} has SHA-256 {found}, expected {sha256}. Nothing was saved.")
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except (OSError, http.client.HTTPException) as error:
        raise DownloadError(f"Could not save {url} as {path}: {error}") from error
    return True


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=[*SOURCES, "all"], help="the data set to download")
    wanted = parser.parse_args(argv).name
    folder = Path(os.environ.get("MINIGRAD_DATA") or Path(__file__).parent).expanduser()
    for base_url, files in SOURCES.values() if wanted == "all" else [SOURCES[wanted]]:
        for name, sha256 in files.items():
            try:
                is_new = download(base_url + name, folder / name, sha256)
            except DownloadError as error:
                sys.exit(str(error))
            print("downloaded" if is_new else "already have", folder / name)


if __name__ == "__main__":
    main()
