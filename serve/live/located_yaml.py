"""A YAML file whose mistakes are reported by line. No message quotes a value, which may hold a password."""

import re
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from heatcount.errors import HeatcountError
from heatcount.files import read_text

Keys = tuple[str | int, ...]
"""The way from the top of the file to a value."""
Model = TypeVar("Model", bound=BaseModel)

MAX_BYTES = 250_000
MAX_VALUES = 50_000
"""With each alias counted as all that it stands for."""

_MOST_MISTAKES = 20
_NULL = "tag:yaml.org,2002:null"
_MERGE = "tag:yaml.org,2002:merge"
_SYNTAX_FIX = "Indent with spaces, put a space after each colon, and put an odd value in 'single quotes'."
_CAUSES = {
    "missing": "this key is missing. Add it.",
    "model_type": "this must be keys with values, each on an indented line as `key: value`.",
    "dict_type": "this must be keys with values, each on an indented line as `key: value`.",
    "list_type": "this must be a list. Start each item with `- `.",
    "string_type": "this must be one piece of text. Put it in 'single quotes'.",
    "float_parsing": "this must be a plain number, like 1.5, with no unit and no comma.",
    "int_parsing": "this must be a whole number, like 1883.",
    "bool_parsing": "this must be true or false.",
}


class LocatedYaml:
    """Every value is read as text, so that a camera named `no` or `007` keeps its name."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lines: dict[Keys, int] = {}
        self._values = 0
        if path.is_file() and path.stat().st_size > MAX_BYTES:
            raise HeatcountError(f"{path} is over the limit of {MAX_BYTES // 1000} KB. Is it the right file?")
        text = read_text(path)
        # Text that was copied from a web page has them, and nobody can see them.
        if space := re.search(r"^[^#'\"\n]*\u00a0", text, re.MULTILINE):
            line = text.count("\n", 0, space.end()) + 1
            raise HeatcountError(f"{path}, line {line}: a no-break space. Type the line's spaces again.")
        try:
            root = yaml.compose(text, yaml.SafeLoader)
            self._content = self._plain(root, ()) if root else {}
        except yaml.MarkedYAMLError as error:
            raise self._syntax_error(error, text) from None
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise HeatcountError(f"{path}, line {line}: a control character. Save the file as UTF-8 text.") from None
        except RecursionError:
            raise HeatcountError(f"{path} has an alias that refers to itself. Remove it.") from None

    def validated(self, model: type[Model]) -> Model:
        """The content, or an error with a line for each mistake."""
        try:
            return model.model_validate(self._content)
        except ValidationError as error:
            faults = error.errors()
        # A misspelt key is also a missing one, and its own message says more.
        misspelt = {fault["loc"][:-1] for fault in faults if fault["type"] == "extra_forbidden"}
        faults = [fault for fault in faults if fault["type"] != "missing" or fault["loc"][:-1] not in misspelt]
        messages = [str(self.mistake(fault["loc"], _cause(fault, model))) for fault in faults[:_MOST_MISTAKES]]
        raise HeatcountError("\n".join(messages))

    def mistake(self, keys: Keys, cause: str) -> HeatcountError:
        """The error for the value at `keys`, or for the nearest one above it that the file has."""
        keys = tuple(key for key in keys if key != "[key]")
        present = keys
        while present and present not in self._lines:
            present = present[:-1]
        place = f"{self.path}, line {self._lines.get(present, 1)}"
        if not keys:
            return HeatcountError(f"{place}: {cause}")
        return HeatcountError(f"{place}: {'.'.join(map(_shown, keys))}: {cause}")

    def _count_value(self, keys: Keys) -> None:
        self._values += 1
        if self._values > MAX_VALUES:
            cause = f"with its aliases written out, the file is over the limit of {MAX_VALUES} values."
            raise self.mistake(keys[:2], cause)

    def _plain(self, node: yaml.Node, keys: Keys) -> Any:
        self._count_value(keys)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, keys)
        if isinstance(node, yaml.SequenceNode):
            for index, item in enumerate(node.value):
                self._lines[(*keys, index)] = item.start_mark.line + 1
            return [self._plain(item, (*keys, index)) for index, item in enumerate(node.value)]
        if node.tag.startswith("!"):
            raise self.mistake(keys, "tags that start with ! are not read. Put the value in 'single quotes'.")
        return node.value

    def _mapping(self, node: yaml.MappingNode, keys: Keys) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        seen = set()
        for key, value in node.value:
            self._count_value(keys)
            if key.tag == _MERGE:
                is_list = isinstance(value, yaml.SequenceNode)
                parts = value.value if is_list else [value]
                for part in parts:
                    self._count_value(keys)
                    if not isinstance(part, yaml.MappingNode):
                        raise self.mistake(keys, "<< takes keys with values. Point it at such an anchor.")
                    merged = self._mapping(part, keys) | merged
                continue
            name = str(key.value) if isinstance(key, yaml.ScalarNode) else "?"
            self._lines[(*keys, name)] = key.start_mark.line + 1
            if name in seen:
                raise self.mistake((*keys, name), "this key is given twice. Remove or rename one.")
            seen.add(name)
            # An empty setting is as good as none. An empty camera is a mistake, and is kept to be reported.
            if value.tag != _NULL:
                own[name] = self._plain(value, (*keys, name))
            elif (len(keys) == 1 and keys[0] == "cameras") or not name.isidentifier():
                own[name] = {}
        return merged | own

    def _syntax_error(self, error: yaml.MarkedYAMLError, text: str) -> HeatcountError:
        mark = error.problem_mark or error.context_mark
        # An unclosed quote or bracket is only noticed further down.
        if error.context_mark and re.search("flow|quoted|simple key", error.context or ""):
            mark = error.context_mark
        line = mark.line + 1 if mark else 1
        # So is a key with no space after its colon.
        above = "\n".join(text.splitlines()[: line - 1])
        if "mapping values" in (error.problem or "") and re.search(r"(\A|\n) *\w+:\S.*\Z", above):
            line -= 1
        problem = re.sub(r" '[^<].+'", "", error.problem or "")
        return HeatcountError(f"{self.path}, line {line}: this is not YAML ({problem}). {_SYNTAX_FIX}")


def _shown(key: str | int) -> str:
    if isinstance(key, int):
        return str(key + 1)
    # A stray comma or a missing space turns a piece of an address into a key.
    if re.search(r"[@=:]", key):
        return "(a key)"
    return key


def _cause(fault: ErrorDetails, model: type[BaseModel]) -> str:
    if fault["type"] == "extra_forbidden":
        known = _keys_at(model, fault["loc"][:-1])
        if close := get_close_matches(str(fault["loc"][-1]).lower(), known, 1):
            return f"there is no such key. Did you mean `{close[0]}`?"
        return f"there is no such key. Check its indentation, or choose from: {', '.join(known)}."
    if fault["type"] in _CAUSES:
        return _CAUSES[fault["type"]]
    message = fault["msg"].removeprefix("Value error, ").replace("Input should", "this must")
    return f"{message.rstrip('.')}."


def _keys_at(model: type[BaseModel], keys: Keys) -> list[str]:
    """Those that the mapping at `keys` may have."""
    remaining = list(keys)
    while remaining:
        annotation = model.model_fields[str(remaining.pop(0))].annotation
        arguments = get_args(annotation) or (annotation,)
        model = next(each for each in arguments if isinstance(each, type) and issubclass(each, BaseModel))
        is_collection = getattr(annotation, "__origin__", None) in (dict, list)
        if is_collection:
            remaining.pop(0)
    return [field.alias or name for name, field in model.model_fields.items()]
