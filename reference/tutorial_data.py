"""Find and read the data files, as NumPy arrays. data/README.md says who made each set and how to get it."""

import csv
import gzip
import math
import os
import re
import sys
import zipfile
import zlib
from pathlib import Path

import numpy as np

BUNDLED = Path(__file__).resolve().parent.parent / "data"
FOLDER = Path(os.environ.get("MINIGRAD_DATA") or BUNDLED).expanduser()

WINE_FEATURES = [
    "fixed acidity",
    "volatile acidity",
    "citric acid",
    "residual sugar",
    "chlorides",
    "free sulfur dioxide",
    "total sulfur dioxide",
    "density",
    "pH",
    "sulphates",
    "alcohol",
]
BOSTON_FEATURES = ["CRIM", "ZN", "INDUS", "CHAS", "NOX", "RM", "AGE", "DIS", "RAD", "TAX", "PTRATIO", "B", "LSTAT"]
BEER_FEATURES = ["Color", "IBU", "ABV", "OG"]
BEER_CLASSES = ["IPA", "Pale", "Ale", "Porter", "Stout"]


def wine():
    """Eleven measurements of 4,898 white wines, and the quality that tasters gave each, from 3 to 9."""
    path = find(FOLDER / "winequality-white.csv", advice=fetch_advice("wine"))
    table = numbers(path, read_rows(path, [*WINE_FEATURES, "quality"]))
    return table[:, :-1], table[:, -1]


def boston():
    """Thirteen features of 506 Boston census tracts, and the median house price in $1000s.

    Column B is derived from race, which is why scikit-learn withdrew this data set.
    """
    name = "boston_house_prices.csv"
    path = find(FOLDER / name, BUNDLED / name, advice="It comes with the repository, in data/.")
    table = numbers(path, read_rows(path, [*BOSTON_FEATURES, "MEDV"]))
    return table[:, :-1], table[:, -1]


def beer(size=1000):
    """A fixed sample of home-brew recipes: four features, and an index into BEER_CLASSES."""
    advice = "Download it from https://www.kaggle.com/datasets/jtrofe/beer-recipes (needs a login) and save it there."
    path = find(FOLDER / "recipeData.zip", FOLDER / "recipeData.csv", advice=advice)
    # The first keyword in the style decides, so an "American Pale Ale" is Pale.
    keyword = re.compile(rf"\b({'|'.join(BEER_CLASSES)})\b")
    recipes, labels = [], []
    for line, (style, scale, *features) in read_rows(path, ["Style", "SugarScale", *BEER_FEATURES]):
        # A few recipes give their gravity in degrees Plato, which is another scale altogether.
        if scale == "Specific Gravity" and (match := keyword.search(style)):
            recipes.append((line, features))
            labels.append(BEER_CLASSES.index(match[0]))
    if len(recipes) < size:
        sys.exit(f"{path} has {len(recipes)} recipes of the five styles, and {size} are needed. Use the whole table.")
    chosen = np.random.RandomState(0).choice(len(recipes), size, replace=False)
    return numbers(path, [recipes[i] for i in chosen]), np.array(labels)[chosen]


def mnist(part):
    """The "train" or "t10k" images as rows of 784 bytes, and their digits."""
    images = read_idx(f"{part}-images-idx3-ubyte.gz")
    return images.reshape(len(images), 784), read_idx(f"{part}-labels-idx1-ubyte.gz")


def find(*paths, advice):
    """The first of `paths` that exists."""
    for path in paths:
        if path.is_file():
            return path
    sys.exit(f"{paths[0]} is missing.\n{advice}\nTo read another folder, name it in MINIGRAD_DATA.")


def fetch_advice(name):
    return f"Download it with: python {BUNDLED / 'fetch.py'} {name}"


def read_idx(name):
    """An IDX file holds 0, 0, 8, the number of dimensions, each size in four bytes, and then the values."""
    path = find(FOLDER / "mnist" / name, advice=fetch_advice("mnist"))
    try:
        content = gzip.decompress(path.read_bytes())
        shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
        return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape)
    except (OSError, EOFError, IndexError, ValueError, zlib.error) as error:
        sys.exit(f"{path} is not a gzipped IDX file ({error}). Delete it.\n{fetch_advice('mnist')}")


def read_lines(path):
    """The lines of a CSV file, or of the CSV file of the same name inside a zip file."""
    try:
        source = zipfile.Path(path, f"{path.stem}.csv") if path.suffix == ".zip" else path
        # Only numbers and ASCII words are used, so the Latin-1 letters in beer names need not survive.
        with source.open(encoding="utf-8-sig", errors="replace") as file:
            yield from file
    except (OSError, zipfile.BadZipFile, zlib.error) as error:
        sys.exit(f"Cannot read {path}: {type(error).__name__}: {error}")


def read_rows(path, columns):
    """Yield (line number, the cells under `columns`) for each row of a CSV file."""
    lines = read_lines(path)
    header_line, delimiter, header = read_header(path, lines, columns)
    positions = [header.index(name.lower()) for name in columns]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            line = header_line + reader.line_num
            if not any(cells):
                continue
            if len(cells) != len(header):
                sys.exit(f"{path}, line {line}: {len(cells)} values, but the header has {len(header)} columns.")
            yield line, [cells[i].strip() for i in positions]
    except csv.Error as error:
        sys.exit(f"{path}, line {header_line + reader.line_num}: {error}. Is a quotation mark left open above it?")


def read_header(path, lines, columns):
    """Advance to the line that names all of `columns`, and return its number, its delimiter and its names."""
    for number, line in enumerate(lines, start=1):
        delimiter = max(",;\t", key=line.count)
        header = [name.replace('"', "").strip().lower() for name in line.split(delimiter)]
        if all(name.lower() in header for name in columns):
            return number, delimiter, header
    sys.exit(f"{path} should be a UTF-8 CSV file with a header that names these columns: {', '.join(columns)}.")


def numbers(path, rows):
    """The cells of `rows` as a float64 matrix."""
    table = [[number(path, line, cell) for cell in cells] for line, cells in rows]
    if not table:
        sys.exit(f"{path} has no rows below its header.")
    return np.array(table)


def number(path, line, cell):
    try:
        if math.isfinite(value := float(cell)):
            return value
    except ValueError:
        pass
    sys.exit(f"{path}, line {line}: expected a number such as 0.27, with a decimal point, but found {cell!r}.")
