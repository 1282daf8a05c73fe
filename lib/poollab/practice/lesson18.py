"""The check for lesson 18's exercises, each of which is a case to solve."""

from collections.abc import Mapping

from poollab.oncall import Case
from poollab.oncall.causes import CAUSES
from poollab.practice._checking import Wrong, exercise
from poollab.practice._runaway import time_limit
from poollab.practice._values import shown


@exercise
def check(case: Case, changes: object, cause: object = None) -> str:
    """A solved case is right whatever its score, so that many tries lock nobody out."""
    if not isinstance(changes, Mapping):
        raise Wrong(f'Give the changes as a dict, such as {{"retries": 0}}, not {shown(changes)}.')
    if not changes and cause in (None, {}):
        raise NotImplementedError
    if cause is None:
        raise Wrong(
            'The check also needs the cause. Add the line `cause = {"NAME": "WHERE"}` above it, '
            "and in its brackets write `changes, cause` in place of `changes`. WHERE is a page, "
            f"a table or a setting. NAME is one of: {', '.join(CAUSES)}."
        )
    if {"cause", *CAUSES} & set(changes):
        raise Wrong("The cause is not a change. Move it out of `changes`, into `cause`.")
    try:
        with time_limit(None):
            result = case.replay(cause=cause, **changes)
    except (TypeError, ValueError) as mistake:
        raise Wrong(str(mistake)) from None
    if result.solved:
        return result.verdict
    if not (changes and result.missed):
        raise Wrong(result.verdict)
    worst = result.worst()
    gap = f"Furthest from its objective: {worst.name}. Wanted: {worst.wanted}. Got: {worst.got}."
    says = f"{result.verdict}\n{gap} The dashboard below is from the replay with your changes."
    raise Wrong(says, result.dashboard())
