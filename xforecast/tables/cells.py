"""Read the text cells of a CSV file as numbers or labels, without guessing."""

import re

import pandas as pd

from xforecast.tables.lookup import once_each, refuse_rows

NO_NUMBER = ["", "-", "--", "?", ".", "#N/A", "<NA>", "NaN"] + [
    spell(word)
    for word in ("na", "n/a", "nan", "null", "none")
    for spell in (str.lower, str.upper, str.title)
]
_CURRENCY = "[$\u00a2-\u00a5\u20a0-\u20c0]"
_GROUPED = r"-?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?"
_SWAP_MARKS = str.maketrans(",.", ".,")


def decimal_mark(cells: list[str], sep: str, thousands: str | None) -> str | None:
    """Return the decimal mark that a sample of cells proves, if any."""
    if thousands in (",", "."):
        return thousands.translate(_SWAP_MARKS)
    text = _bare(
        pd.Series([cell for cell in cells if "." in cell or "," in cell][:5000], dtype=str)
    )
    marked = text[text.str.fullmatch(r"-?(\d+|\d{1,3}([.,]\d{3})+)[.,]\d+")]
    # Three digits after a mark may be thousands, so they prove nothing.
    proofs = marked[~marked.str.fullmatch(r"-?[1-9]\d{0,2}([.,]\d{3})+")]
    if sep == ";" and len(marked) and not len(proofs):
        raise ValueError(
            f"The mark in numbers such as {marked.iloc[0]} could set off decimals or thousands. "
            "Give decimal= or thousands=."
        )
    marks = marked.str.rstrip("0123456789").str[-1]
    # Between commas, a quoted 1,5 is likelier a label if other numbers have points.
    return min(set(marks[proofs.index]) - {sep if "." in set(marks) else ""}, default=None)


def tidy(
    column: pd.Series, role: str, no_number: list[str], decimal: str | None, thousands: str | None
) -> pd.Series:
    """Strip a text column of time, series or values, and make it numbers if that loses nothing."""

    def read(cells: pd.Series) -> pd.Index:
        # pandas reads in chunks, so part of the column may be numbers already.
        text = cells.map(lambda c: c if isinstance(c, str) else str(c).replace(".", decimal or "."))
        text = text.mask(cells.isna(), "").astype(object).str.strip().str.normalize("NFC")
        values = text.mask(text == "")
        if role == "series":
            values = _series_labels(values)
        elif role == "values":
            values = _numbers(values, text.isin(no_number), decimal, thousands)
        return pd.Index(values, values.dtype)

    return once_each(column, read).to_series(column.index)


def _series_labels(labels: pd.Series) -> pd.Series:
    """Return labels as numbers only if each number would be written the same way again."""
    written = labels.dropna().drop_duplicates()
    folded = written.str.normalize("NFKC").str.casefold().str.replace(r"\s|\.$", "", regex=True)
    refuse_rows(
        written,
        folded.duplicated(keep=False),
        "Some labels differ only in letter case, spacing or form",
        f"Spell them alike, or give dtype={{{labels.name!r}: str}} if they are separate series.",
    )
    if written.str.fullmatch(r"(?=.{1,15}$)-?(0|[1-9]\d*)(\.0|\.\d*[1-9])?").all():
        numbers = pd.to_numeric(labels)
        if numbers.nunique() == len(written):
            return numbers
    return labels


def _numbers(
    cells: pd.Series, blank: pd.Series, decimal: str | None, thousands: str | None
) -> pd.Series:
    """Return the cells as numbers if most of them look like that, and else as they are."""
    text = _bare(cells.mask(blank, ""))
    numeric = text.str.fullmatch(r"(?i)(?!\d\d?\.\d\d?\.)-?([\d.,]*\d\.?(e[-+]?\d+)? ?%?|inf)")
    if numeric.sum() <= (~blank).sum() / 2:
        return cells
    text = text.str.replace(thousands or "", "")
    text = text.str.translate(_SWAP_MARKS) if decimal == "," else text
    grouped, pointed = text.str.fullmatch(_GROUPED), text.str.contains(".", regex=False)
    currencies = sorted(set(re.findall(_CURRENCY, cells.str.cat())))
    # Among decimals, a lone 3,250 may be a slip for 3.250.
    if (grouped & pointed).any() or ((decimal or currencies == ["$"]) and not pointed.any()):
        text = text.mask(grouped, text.str.replace(",", ""))
    numbers = pd.to_numeric(text, errors="coerce")
    if len(currencies) > 1:
        raise ValueError(f"Column {cells.name!r} mixes {currencies}. Convert it to one currency.")
    refuse_rows(
        cells,
        numbers.isna() & ~blank,
        f"Column {cells.name!r} holds numbers, but some cannot be read or have two readings",
        "Correct them, or give decimal=, thousands= or na_values=. "
        f"If they are labels, give dtype={{{cells.name!r}: str}}.",
    )
    return numbers


def _bare(text: pd.Series) -> pd.Series:
    """Drop currency signs and spaces between thousands, and write an accountant's minus plainly."""
    text = text.str.normalize("NFKC").str.replace("\u2212", "-")
    text = text.str.replace(rf" ?{_CURRENCY} ?|^\+|(?<=\d)[ '](?=\d{{3}}\b)", "", regex=True)
    return text.str.replace(r"^\(([\d.,]+)\)$|^([\d.,]+)-$", r"-\1\2", regex=True)
