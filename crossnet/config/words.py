"""The `key=value` words of a command line. Names and paths are taken as typed."""

import csv
import json
import re
from pathlib import Path
from typing import Any

from crossnet.config.keys import BY_GRAPH, GROUPS, LISTS, OPEN, PATH, TEXT, choices, starting_model
from crossnet.errors import CrossnetError

# The only words that a column or a list of graphs does not take as a name.
_KEYWORD = re.compile(r"dataset\.(directed=(?i:true|false)|columns\.\w+=(?i:false|null|\d+))")
_CHOICE = r"[\w./-]+"
_PLAIN_KEY = re.compile(r"(?!(null|true|false|inf|nan)$|_hex_)[a-z_][\w-]*", re.ASCII | re.IGNORECASE)
_HIDDEN_NAME = re.compile(r"_hex_((?:[0-9a-f]{2})+)")
_DICTIONARY_KEY = re.compile(r"""([{,])\s*("[^"]*"|'[^']*'|(?:\$\{\w*\}|[^{},:])+?)\s*:""")


def split_words(words: list[str]) -> dict[str, str]:
    return dict(map(_split_word, words))


def _split_word(word: str) -> tuple[str, str]:
    key, equals, value = word.partition("=")
    if not equals or not key:
        raise CrossnetError(
            f"cannot read {word!r}: expected key=value (put quotes round a value with spaces)"
        )
    return key, value


def as_text(value: str) -> str:
    """As typed, less the one pair of quotes that a user of Hydra would add."""
    quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\"" and value[0] not in value[1:-1]
    return value[1:-1] if quoted else value


def as_list(value: str) -> list[str] | str:
    """`[a,b]` is a list, in which an item with a comma takes quotes. Anything else is text."""
    return _items(value[1:-1]) if value.startswith("[") and value.endswith("]") else as_text(value)


def as_value(key: str, value: str) -> Any:
    """A setting's value, without Hydra."""
    if TEXT.fullmatch(key):
        return as_list(value) if LISTS.fullmatch(key) else as_text(value)
    try:
        return json.loads(value.lower() if value.isalpha() else value)
    except ValueError:
        return as_text(value)


def hide_name(name: str) -> str:
    """A graph's name as a key. Hydra's keys cannot be quoted, so it would refuse `Zoë` and retype `007`."""
    return name if _PLAIN_KEY.fullmatch(name) else f"_hex_{name.encode(errors='surrogateescape').hex()}"


def reveal_names(text: str) -> str:
    return _HIDDEN_NAME.sub(lambda match: bytes.fromhex(match[1]).decode(errors="surrogateescape"), text)


def hydra_words(words: list[str], sweep: bool) -> list[str]:
    """The same words in Hydra's grammar. In a sweep, commas still separate the values to try."""
    words, sweep = _with_quick_experiment(words), sweep or implies_sweep(words)
    keys = [word.partition("=")[0] for word in words]
    return [*starting_model(keys), *_ready_configs(words), *(_hydra_word(word, sweep) for word in words)]


def with_search_path(words: list[str]) -> list[str]:
    """`--config-dir DIR` as a setting, for the verbs that do not go through Hydra's command line."""
    for place, word in enumerate(words):
        option, joined, folder = word.partition("=")
        if option in ("--config-dir", "-cd"):
            folder, *rest = [folder] * bool(joined) + words[place + 1 :] or [""]
            if not (folder and Path(folder).is_dir()):
                raise CrossnetError(f"{option}: {folder!r} is not a folder")
            return [
                *words[:place],
                *rest,
                f"hydra.searchpath=[{_literal(f'file://{Path(folder).absolute()}')}]",
            ]
    return words


def implies_sweep(words: list[str]) -> bool:
    """Whether the settings need no -m."""
    starts = ("experiment=", "hydra/launcher=", "hydra/sweeper=", "hydra.mode=MULTIRUN")
    return any(word.startswith(starts) for word in words)


def _ready_configs(words: list[str]) -> list[str]:
    """Our settings for the plugins that are named. A defaults list cannot see Hydra's own choices."""
    settings = dict(word.partition("=")[::2] for word in words)
    plugins = [settings.get(key) for key in ("hydra/launcher", "hydra/sweeper")]
    ready = [name for name in choices("hydra/ready") if name in plugins]
    return [f"+hydra/ready=[{','.join(ready)}]"] if ready else []


def _with_quick_experiment(words: list[str]) -> list[str]:
    """`quick=true` picks the experiment's namesake in experiment/quick."""
    settings = dict(word.partition("=")[::2] for word in words)
    name = settings.get("experiment")
    quick = as_value("quick", settings.get("quick", "false"))
    if not isinstance(quick, bool):
        raise CrossnetError(f"quick: expected true or false, got {settings['quick']!r}")
    if name is None and quick:
        raise CrossnetError("quick=true needs experiment=NAME; to shorten one run, set trainer.max_steps")
    if name is None:
        return [word for word in words if not word.startswith("quick=")]
    if not re.fullmatch(_CHOICE, name, re.ASCII):
        raise CrossnetError(f"experiment: {name!r} is not the name of one experiment")
    rest = [word for word in words if not word.startswith(("experiment=", "quick="))]
    return [f"experiment={'quick/' * quick}{name}", *rest]


def _hydra_word(word: str, sweep: bool) -> str:
    if word.startswith("~"):
        return word
    key, value = _split_word(word)
    if key in GROUPS and not re.fullmatch(".+" if sweep else _CHOICE, value, re.ASCII):
        hint = "; to try several, add -m" if "," in value else ""
        raise CrossnetError(f"{key}: {value!r} is not the name of a choice{hint}")
    bare = key.lstrip("+")
    if key.startswith("dataset.columns."):  # the sides of bipartite data may have any names
        key = f"++{bare}"
        word = f"{key}={value}"
    if match := OPEN.fullmatch(bare):
        return f"++{match[1]}.{hide_name(match[2])}={value}"
    if bare in BY_GRAPH:
        return f"++{bare}=" + _DICTIONARY_KEY.sub(lambda key: f"{key[1]}{hide_name(as_text(key[2]))}:", value)
    if not TEXT.fullmatch(bare) or _KEYWORD.fullmatch(f"{bare}={value}"):
        return word
    if bare.startswith("hydra."):  # folder names may use Hydra's ${…}
        return f"{key}={_quoted(as_text(value))}"
    if LISTS.fullmatch(bare) and isinstance(items := as_list(value), list):
        return f"{key}=[{','.join(_literal(item) for item in items)}]"
    several = sweep and not (PATH.fullmatch(bare) and Path(value).exists())
    return f"{key}={','.join(map(_literal, _items(value) if several else [as_text(value)]))}"


def _items(text: str) -> list[str]:
    quote = "'" if re.search(r"(^|,)\s*'", text) else '"'
    rows = csv.reader([text], quotechar=quote, skipinitialspace=True)
    return [item.strip() for row in rows for item in row]


def _literal(text: str) -> str:
    """Quoted, and with no interpolation."""
    return _quoted(re.sub(r"(\\*)\$\{", r"\1\1\\${", text))


def _quoted(text: str) -> str:
    return "'" + re.sub(r"(\\*)('|\Z)", lambda match: match[1] * 2 + (match[2] and "\\'"), text) + "'"
