"""Errors that are the user's to fix. The commands print them without a traceback and exit with 2."""

import importlib.util
from collections.abc import Collection, Iterable


class InputError(ValueError):
    """Says where, what, and what to do next."""


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` may be a misspelling of."""
    import difflib  # Only mistakes need it.

    by_folded = {choice.casefold(): choice for choice in choices}
    return next(
        (by_folded[near] for near in difflib.get_close_matches(word.casefold(), by_folded, n=1)), None
    )


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence to follow a complaint about `word`: the nearest choice, or else the choices."""
    names = list(dict.fromkeys(choices))
    if meant := nearest(word, names):
        return f'Did you mean "{meant}"?'
    if not names:
        return "There are none to choose from."
    return f"Choose from: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}."


def require(name: str, known: Collection[str], where: str) -> None:
    if name not in known:
        raise InputError(f'{where}: "{name}" is not defined. {suggest(name, known)}')


def require_extra(extra: str, *modules: str) -> None:
    """Call before importing modules that a plain install lacks."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise InputError(
                f'this needs {module}, from the "{extra}" extra. '
                f"In edgemon's source folder, run: pip install '.[{extra}]'"
            )
