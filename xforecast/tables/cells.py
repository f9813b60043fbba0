"""Read the text cells of a CSV file as numbers or labels, without guessing."""

import re

import numpy as np
import pandas as pd

from xforecast.tables.lookup import refuse_rows

NO_NUMBER = ["", "-", "--", "?", ".", "#N/A", "<NA>", "NaN"] + [
    spell(word)
    for word in ("na", "n/a", "nan", "null", "none")
    for spell in (str.lower, str.upper, str.title)
]
_LOOKS_NUMERIC = (
    r"[-+\u2212(]?[$\u20ac\u00a3\u00a5]? ?-?[\d.,' \u00a0\u202f]*\d ?[%$\u20ac\u00a3)-]?"
)


def decimal_mark(cells: list[str], sep: str, thousands: str | None) -> str:
    """Tell the decimal mark from a sample of cells."""
    if sep == "," or thousands == ",":
        return "."
    marked = [cell for cell in cells if re.fullmatch(r"-?(\d+|\d{1,3}([., ]\d{3})+)[.,]\d+", cell)]
    # Three digits after a mark may be thousands, so they prove nothing.
    plain = [cell for cell in marked if not re.fullmatch(r"-?[1-9]\d{0,2}([.,]\d{3})+", cell)]
    if thousands == "." or any(re.search(r",\d+$", cell) for cell in plain):
        return ","
    if sep == ";" and marked and not plain:
        raise ValueError(
            f"The mark in numbers such as {marked[0]} could set off decimals or thousands. "
            "Give decimal= or thousands=."
        )
    return "."


def tidy(
    column: pd.Series,
    is_time: bool,
    is_series: bool,
    no_number: list[str],
    decimal: str,
    thousands: str | None,
) -> pd.Series:
    """Strip a text column, and turn it into numbers where that loses nothing."""
    codes, distinct = pd.factorize(column)
    # pandas reads in chunks, so part of the column may be numbers already.
    cells = [
        cell if isinstance(cell, str) else str(cell).replace(".", decimal) for cell in distinct
    ]
    # The last entry stands for the missing rows, whose code is -1.
    text = pd.Series([*(cell.strip() for cell in cells), ""], dtype=object)
    text = text.str.normalize("NFC")
    values = text.mask(text == "")
    if is_series:
        values = _series_labels(column, codes, values)
    elif not is_time:
        blank = text.isin(no_number)
        numbers = _to_numbers(text.mask(blank, ""), decimal, thousands)
        unread = (numbers.isna() & ~blank).to_numpy()
        numeric = numbers.notna() | text.str.fullmatch(_LOOKS_NUMERIC)
        dated = text.str.fullmatch(r"\d\d?\.\d\d?\.\d+")
        if (numeric & ~dated).sum() > (~blank).sum() / 2:
            refuse_rows(
                column,
                unread[codes],
                f"Column {column.name!r} holds numbers, but some cannot be read",
                "Correct them, or give decimal=, thousands= or na_values=. "
                f"If they are labels, give dtype={{{column.name!r}: str}}.",
            )
            values = numbers
    return pd.Series(values.to_numpy()[codes], column.index, dtype=values.dtype)


def _series_labels(column: pd.Series, codes: np.ndarray, labels: pd.Series) -> pd.Series:
    """Return labels as numbers only if each number would be written the same way again."""
    written = labels.dropna().drop_duplicates()
    folded = written.str.normalize("NFKC").str.casefold().str.replace(r"\s|\.$", "", regex=True)
    twins = written[folded.duplicated(keep=False)]
    refuse_rows(
        column,
        labels.isin(twins).to_numpy()[codes],
        f"The labels {list(twins)[:6]} differ only in letter case, spacing or form",
        f"Spell them alike, or give dtype={{{column.name!r}: str}} if they are separate series.",
    )
    if written.str.fullmatch(r"(?=.{1,15}$)-?(0|[1-9]\d*)(\.0|\.\d*[1-9])?").all():
        numbers = pd.to_numeric(labels)
        if numbers.nunique() == len(written):
            return numbers
    return labels


def _to_numbers(text: pd.Series, decimal: str, thousands: str | None) -> pd.Series:
    text = text.str.normalize("NFKC").str.replace("\u2212", "-")
    text = text.str.replace(r"(?<=\d)[ '](?=\d{3}\b)", "", regex=True)
    if thousands:
        text = text.str.replace(thousands, "")
    if decimal == ",":
        text = text.str.translate(str.maketrans(",.", ".,"))
    # One number that has both marks shows what the comma means in the others.
    if text.str.contains(r",\d{3}\.\d").any():
        text = text.str.replace(r",(?=\d{3}\b)", "", regex=True)
    return pd.to_numeric(text, errors="coerce")
