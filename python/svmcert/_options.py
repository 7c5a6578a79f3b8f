"""The keywords that `verify`, `radius` and `bounds` share, and their part of `help()`."""

import inspect
import os
import textwrap
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Annotated, Any, Literal, TypedDict, TypeVar

from ._progress import Progress

Function = TypeVar("Function", bound=Callable[..., Any])
Path = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """The keywords that `verify`, `radius` and `bounds` share. Most are the command line's options."""

    vary: Annotated[
        Mapping[Any, Any] | str | None,
        'The only columns that move, each by a share ("5%"), an amount (2), "any" or a list.',
    ]
    integers: Annotated[
        Sequence[Hashable] | None,
        "Columns that stay whole. Under vary, a data frame's integers and booleans do anyway.",
    ]
    id_column: Annotated[Hashable, "The column of X, or level of its index, that names samples."]
    group_by: Annotated[Hashable, "The column by whose values the figures are broken down."]
    skip_incomplete: Annotated[
        bool, "Whether to leave out rows with a missing value that the estimator cannot take."
    ]
    norm: Annotated[
        Literal["inf", "2", "1", "cosine"] | float,
        'How eps is measured: "inf" (the default: each feature may move by eps), 2, 1 or "cosine".',
    ]
    clip: Annotated[
        tuple[Any, Any] | None,
        "The input domain (low, high). Each end is a number, one for each column, or a mapping.",
    ]
    feature_radii: Annotated[
        Any, "Each feature's radius as a multiple of eps, in the same forms. Zero freezes it."
    ]
    frame: Annotated[
        tuple[int, int, int, int] | None,
        "An image's width and height, and the columns and rows at its edges that may change.",
    ]
    boxes: Annotated[
        tuple[Any, Any] | None,
        "The lower and upper corners, shaped like X, of a box to use in place of each sample.",
    ]
    classes: Annotated[
        Sequence[Any] | None,
        "Two labels: verify their binary classifier, on the samples that have them.",
    ]
    decision: Annotated[
        Literal["vote", "score", "probability"] | None,
        'What gives labels, if the estimator has probabilities: "vote", "score" or "probability".',
    ]
    arithmetic: Annotated[
        Literal["runtime", "exact"],
        '"runtime" (the default) covers the rounding of predict. "exact" is real arithmetic.',
    ]
    method: Annotated[
        Literal["auto", "first-order", "subgradient"],
        'The bounds to use: "auto" (the default), "first-order" or "subgradient".',
    ]
    budget: Annotated[float, "The work for one sample at one radius. A unit takes about a second."]
    theta: Annotated[float, "The duality gap at which a dual stops."]
    max_steps: Annotated[int, "The most dual steps."]
    rates: Annotated[tuple[float, float], "The subgradient method's first and last step size."]
    timeout: Annotated[float | None, "The most seconds for one sample at one radius."]
    certificates: Annotated[bool, "Whether to keep each proof's certificate in out, for check."]
    deadline: Annotated[
        float | str | None,
        'Seconds, or a time such as "6h", after which the tasks that are left stay pending.',
    ]
    threads: Annotated[int | None, "The threads that compute. By default, one for each core."]
    device: Annotated[str, 'Where to compute: "auto" (the default), "cpu" or "cuda".']
    out: Annotated[
        Path | None, "A folder for the results and the run's state. The same call resumes it."
    ]
    checkpoint_every: Annotated[float, "The seconds between checkpoints of unfinished tasks."]
    cluster: Annotated[Path | None, "A client.access file, to run on that cluster."]
    name: Annotated[str, "The classifier's name in the results. By default, its class's."]
    progress: Annotated[
        bool | Progress | None,
        "Whether to show a bar, or a function to call with the finished and the total samples.",
    ]


def check_names(options: Options) -> None:
    for unknown in options.keys() - Options.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {unknown!r}")


def takes_options(function: Function) -> Function:
    """Adds the options to a function's docstring."""
    lines = [inspect.cleandoc(function.__doc__ or ""), "", "Options", "-------"]
    for name, kind in Options.__annotations__.items():
        lines += [name, textwrap.indent(textwrap.fill(kind.__metadata__[0], 92), "    ")]
    function.__doc__ = "\n".join(lines)
    return function
