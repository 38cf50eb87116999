"""What the site has beyond `docs/`: the README, the examples, and the classes inside each game's state."""

import dataclasses
import importlib
import re
import typing
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]


def on_files(files, config):
    readme = (ROOT / "README.md").read_text("utf-8")
    files.append(File.generated(config, "index.md", content=re.sub(r'(?<=[("])docs/', "", readme)))
    for example in sorted(ROOT.glob("examples/*.py")):
        page = f"# {example.name}\n\n```python\n{example.read_text('utf-8')}```\n"
        files.append(File.generated(config, f"examples/{example.stem}.md", content=page))
    return files


def on_page_markdown(markdown, page, config, files):
    markdown = re.sub(r"\((?:\.\./)?(examples/\w+)\.py\)", r"(\1.md)", markdown)
    return re.sub(r"<!-- parts of ([\w.]+) -->", lambda match: _parts_of(match[1]), markdown)


def _parts_of(package):
    """A section for the classes that a game does not export, but whose fields its states and levels have."""
    module = importlib.import_module(package)
    exported = [getattr(module, name) for name in module.__all__]
    found = [getattr(module, name) for name in module.__all__ if name.endswith(("State", "Params", "Level"))]
    for owner in found:  # which grows as it is read
        hints = typing.get_type_hints(owner) if _has_fields(owner) else {}
        for hint in [*owner.__bases__, *hints.values()]:
            for part in typing.get_args(hint) or [hint]:
                if isinstance(part, type) and part.__module__.startswith(package) and part not in found:
                    found.append(part)
    options = "    options: {heading_level: 3, show_root_full_path: false}"
    parts = [f"::: {part.__module__}.{part.__name__}\n{options}" for part in found if part not in exported]
    heading = "## Inside states, levels and params\n\nTheir fields are public. Their modules may change."
    return "\n\n".join([heading, *parts]) if parts else ""


def _has_fields(cls):
    return dataclasses.is_dataclass(cls) or hasattr(cls, "_fields")
