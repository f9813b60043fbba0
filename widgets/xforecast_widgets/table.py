"""One page of a step's table, as HTML."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import pandas as pd

from xforecast import Column
from xforecast_widgets.kinds import HEADINGS, columns_by_kind
from xforecast_widgets.markup import Markup, counted, joined, note, role_class, tag, value_text
from xforecast_widgets.sensor import clickable
from xforecast_widgets.series import Scene

PAGE_ROWS = 8
PAGE_COLUMNS = 48


def page_of(row: int, n_rows: int) -> slice:
    """Return the page that holds a row. Pages count back from the end, so the last one is full."""
    stop = n_rows - (n_rows - 1 - row) // PAGE_ROWS * PAGE_ROWS
    return slice(max(stop - PAGE_ROWS, 0), min(max(stop, PAGE_ROWS), n_rows))


def read_page(scene: Scene, rows: slice) -> tuple[list[Column], pd.DataFrame]:
    """Return the predictors, the targets of any other responses, and then the response."""
    step = scene.learner_step
    *predictors, response = columns_by_kind(scene.subject, step)
    page, others = scene.series.tables.frame(step, rows), []
    for other in scene.series.others:
        # As observed, since each response has transforms of its own.
        name = other.response_name
        values = other.data[name].to_series().sort_index().to_numpy()
        column = response._replace(name=f"{name}_Step{step}", variable=name, role="also forecast")
        page.insert(page.shape[1] - 1, column.name, values[rows])
        others.append(column)
    return [*predictors, *others, response], page


def column_pages(columns: Sequence[Column]) -> list[str]:
    """Name each page of columns by its first and last."""
    names = [column.name for column in columns[:-1]]
    pages = [names[start : start + PAGE_COLUMNS] for start in range(0, len(names), PAGE_COLUMNS)]
    return [f"{page[0]} to {page[-1]}" for page in pages]


def table_html(
    scene: Scene, columns: Sequence[Column], page: pd.DataFrame, first: int, column_page: int
) -> Markup:
    """Draw the rows from position ``first`` on. The time and the response stay in view."""
    series = scene.series
    columns = [*columns[:-1][column_page * PAGE_COLUMNS :][:PAGE_COLUMNS], columns[-1]]
    roles = [
        tag("th", tag("span", HEADINGS[role]), cls=role_class(role), colspan=len(list(group)))
        for role, group in itertools.groupby(column.role for column in columns)
    ]
    names = [_name(column) for column in columns]
    head = [
        tag("tr", tag("th", cls="xf-stamp"), *roles, cls="xf-roles"),
        tag("tr", tag("th", "Target time", cls="xf-stamp"), *names, cls="xf-names"),
    ]
    cells = [[_cell(value, column) for value in page[column.name].to_numpy()] for column in columns]
    complete, in_training, rows = series.complete(scene.learner_step), series.in_training, []
    for place, stamp in enumerate(scene.subject.texts(page.index)):
        row = first + place
        state = "unseen" if not in_training[row] else "trained" if complete[row] else "left-out"
        time = tag("th", tag("i", cls=f"xf-mark xf-{state}"), stamp, cls="xf-stamp")
        classes = f"xf-row-{state}" + " xf-chosen" * (row == scene.row)
        values = (column[place] for column in cells)
        rows.append(tag("tr", time, *values, cls=classes, **clickable("row", row)))
    table = tag("table", tag("thead", *head), tag("tbody", *rows), cls="xf-table")
    return tag("div", table, cls="xf-scroll")


def units_html(scene: Scene) -> Markup:
    """Name the transforms, if the table's values are not those of the data."""
    if not (transforms := scene.subject.tables.transforms):
        return Markup()
    (stamp,) = scene.subject.texts([scene.subject.times[scene.row]])
    observed = value_text(scene.series.observed.values[scene.row])
    return note(
        tag("b", f"Transformed by {', then '.join(map(repr, transforms))}. "),
        f"In the data, {scene.subject.name} is {observed} at {stamp}.",
        " What is also forecast is shown as observed." * bool(scene.subject.others),
        kind="units",
    )


def legend_html(scene: Scene) -> Markup:
    """Count the rows of each kind, beside the marks that the table gives them."""
    subject, series = scene.subject, scene.series
    complete, in_training = series.complete(scene.learner_step), series.in_training
    # A member may learn from only the latest of them.
    used = "in the training period" if subject.members else "in training"
    unseen = "not trained on" if series.is_new else "outside the training period"
    kinds = [
        ("trained", (complete & in_training).sum(), used if subject.model else "to train on"),
        ("left-out", (~complete & in_training).sum(), "left out: incomplete, or no weight"),
        ("unseen", (~in_training).sum(), unseen),
    ]
    keys = [
        tag("span", tag("i", cls=f"xf-mark xf-{kind}"), f"{counted(count, 'row')} {meaning}")
        for kind, count, meaning in kinds
        if count
    ]
    n_predictors = len(subject.tables.columns(scene.learner_step)) - 1
    size = counted(n_predictors, "predictor") if n_predictors else "no predictors"
    return tag("div", joined(keys), tag("span", size, cls="xf-aside"), cls="xf-legend")


def _name(column: Column) -> Markup:
    """Break a name after its variable, so that more columns fit."""
    rest = column.name.removeprefix(f"{column.variable}_")
    parts = [] if rest == column.name else [column.variable, tag("span", "_", hidden="hidden")]
    return tag("th", *parts, tag("div", rest), cls=role_class(column.role), title=column.name)


def _cell(value: object, column: Column) -> Markup:
    classes = role_class(column.role) + " xf-missing" * bool(pd.isna(value))
    return tag("td", value_text(value), cls=classes)
