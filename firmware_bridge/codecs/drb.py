"""The `drb` format: a `Node state` pair per line."""

import difflib
from collections.abc import Collection, Mapping, Sequence


def parse_drb(text: str, states: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """The state of each node that `text` names. `states` has the model's, by node. Raises ValueError."""
    findings: dict[str, str] = {}
    for number, line in enumerate(text.removeprefix("\ufeff").splitlines(keepends=True), 1):
        if not (words := line.split()):
            continue
        # Names from other tools may have spaces in them.
        cut = next((n for n in range(min(len(words) - 1, 8), 1, -1) if " ".join(words[:n]) in states), 1)
        try:
            node = _named(" ".join(words[:cut]), states, "a node of the model")
            if len(words) == cut:
                raise ValueError(f'"{node}" has no state. Write one "Node state" pair per line.')
            state = _named(" ".join(words[cut:]), states[node], f'a state of "{node}"')
            if findings.setdefault(node, state) != state:
                raise ValueError(f'"{node}" is already "{findings[node]}". Give each node once.')
            longer = [other for other in states[node] if other != state and other.startswith(state)]
            if longer and not line.endswith(("\n", "\r")):
                raise ValueError(f'"{state}" may be half of "{longer[0]}". End the line with a line break.')
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from None
    return findings


def _named(word: str, choices: Collection[str], what: str) -> str:
    if word in choices:
        return word
    if len(alike := [choice for choice in choices if choice.casefold() == word.casefold()]) == 1:
        return alike[0]
    nearest = difflib.get_close_matches(word[:80], choices, n=1)
    hint = f'Did you mean "{nearest[0]}"?' if nearest else f"Choose from: {', '.join(list(choices)[:20])}."
    raise ValueError(f"{word[:80]!r} is not {what}. {hint}")
