"""Read the text cells of a CSV file as numbers or labels, without guessing."""

import pandas as pd

from xforecast.tables.lookup import once_each, refuse_rows

NO_NUMBER = ["", "-", "--", "?", ".", "#N/A", "<NA>", "NaN"] + [
    spell(word)
    for word in ("na", "n/a", "nan", "null", "none")
    for spell in (str.lower, str.upper, str.title)
]
_CURRENCIES = {*"$\u00a2\u00a3\u00a4\u00a5", *map(chr, range(0x20A0, 0x20C1))}
#: An accountant's (5.00) is negative.
_PLAINLY = str.maketrans(dict.fromkeys([*_CURRENCIES, ")"]) | dict.fromkeys("(\u2212", "-"))


def decimal_mark(cells: list[str], sep: str, thousands: str | None) -> str | None:
    """Return the decimal mark without which some of a sample of cells would be no numbers."""
    if thousands in (",", "."):
        return "." if thousands == "," else ","
    marked = pd.Series([cell for cell in cells if "." in cell or "," in cell][:5000], dtype=object)
    point, comma = (_as_numbers(marked, mark).notna() for mark in ".,")
    # Between commas, a quoted 1,5 is likelier a label if other numbers have points.
    if (comma & ~point).any() and not (sep == "," and point.any()):
        return ","
    if sep == ";" and point.any() and point.equals(comma):
        raise ValueError(
            f"The mark in numbers such as {marked[point].iloc[0]} could set off decimals or "
            "thousands. Give decimal= or thousands=."
        )
    return "." if (point & ~comma).any() else None


def tidy(
    column: pd.Series, role: str, no_number: list[str], decimal: str | None, thousands: str | None
) -> pd.Series:
    """Strip a text column of time, series or values, and make it numbers if that loses nothing."""

    def read(cells: pd.Series) -> pd.Index:
        text = cells.fillna("").astype(object).str.strip().str.normalize("NFC")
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
    text = cells.mask(blank, "").str.replace(thousands or "", "")
    loosely = text.str.strip("%-").str.replace(" ", "")
    numeric = _as_numbers(loosely, ".").notna() | _as_numbers(loosely, ",").notna()
    if numeric.sum() <= (~blank).sum() / 2:
        return cells
    if len(currencies := sorted(_CURRENCIES.intersection(text.str.cat()))) > 1:
        raise ValueError(f"Column {cells.name!r} mixes {currencies}. Convert it to one currency.")
    mark, other = ",." if decimal == "," else ".,"
    decimals, grouped = (text.str.contains(m, regex=False) for m in (mark, other))
    # Among decimals, or where nothing settles the mark, 3,250 may as well mean 3.250.
    settled = (decimals & grouped).any() if decimals.any() else decimal or currencies == ["$"]
    numbers = _as_numbers(text if settled else text.mask(grouped, ""), mark)
    problem = f"Column {cells.name!r} holds numbers, but some cannot be read or have two readings"
    remedy = (
        "Correct them, or give decimal=, thousands= or na_values=. "
        f"If they are labels, give dtype={{{cells.name!r}: str}}."
    )
    refuse_rows(cells, numbers.isna() & ~blank, problem, remedy)
    return numbers


def _as_numbers(text: pd.Series, decimal: str) -> pd.Series:
    """Have pandas read amounts, less their currency and any marks that truly group thousands."""
    text = text.str.normalize("NFKC").str.translate(_PLAINLY).str.strip().str.replace("- ", "-")
    text = text.str.translate(str.maketrans(",.", ".,")) if decimal == "," else text
    grouped = text.str.fullmatch(r"[-+]?[1-9]\d{0,2}([, ']\d{3})+(\.\d*)?")
    text = text.mask(grouped, text.str.replace("[, ']", "", regex=True))
    return pd.to_numeric(text, errors="coerce")
