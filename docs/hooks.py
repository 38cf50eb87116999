"""What the site has beyond `docs/`: the README, examples, notebooks, and the classes in a game's state."""

import base64
import dataclasses
import importlib
import json
import re
import typing
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
IMAGE_SUFFIXES = {"image/png": "png", "image/gif": "gif", "image/jpeg": "jpg"}


def on_config(config):
    """Fill the nav's empty section "Tutorials" with a page for each notebook."""
    section = next(entry for entry in config.nav if isinstance(entry, dict) and "Tutorials" in entry)
    section["Tutorials"] = [f"notebooks/{notebook.stem}.md" for notebook in _notebooks()]
    return config


def on_files(files, config):
    readme = (ROOT / "README.md").read_text("utf-8")
    files.append(File.generated(config, "index.md", content=re.sub(r'(?<=[("])docs/', "", readme)))
    for example in sorted(ROOT.glob("examples/*.py")):
        page = f"# {example.name}\n\n```python\n{example.read_text('utf-8')}```\n"
        files.append(File.generated(config, f"examples/{example.stem}.md", content=page))
    for notebook in _notebooks():
        for name, content in _notebook_files(notebook).items():
            files.append(File.generated(config, f"notebooks/{name}", content=content))
    return files


def on_page_markdown(markdown, page, config, files):
    to_top = "../" * page.file.src_uri.count("/")
    link_to_source = r"\((?:\.\./)?((?:examples|notebooks)/\w+)\.(?:py|ipynb)\)"
    markdown = re.sub(link_to_source, rf"({to_top}\1.md)", markdown)
    return re.sub(r"<!-- parts of ([\w.]+) -->", lambda match: _parts_of(match[1]), markdown)


def _notebooks():
    return sorted(ROOT.glob("notebooks/*.ipynb"))


def _notebook_files(notebook):
    """A notebook as a page of Markdown and its images, by file name. It shows the stored outputs."""
    blocks = []
    images = {}
    for cell in json.loads(notebook.read_bytes())["cells"]:
        source = "".join(cell["source"])
        if cell["cell_type"] == "markdown":
            source = source.replace("](../docs/", "](../")
            blocks.append(re.sub(r"\]\((\w+)\.ipynb\)", r"](\1.md)", source))
        elif cell["cell_type"] == "code":
            blocks.append(f"```python\n{source}\n```")
        for output in cell.get("outputs", []):
            data = output.get("data", {})
            image_type = next((kind for kind in IMAGE_SUFFIXES if kind in data), None)
            if image_type:
                name = f"{notebook.stem}_{len(images)}.{IMAGE_SUFFIXES[image_type]}"
                images[name] = base64.b64decode("".join(data[image_type]))
                blocks.append(f"![The output of the code above]({name})")
            elif text := "".join(output.get("text") or data.get("text/plain", "")).rstrip():
                blocks.append(f'```text title="Output"\n{text}\n```')
    blocks.append(f"To run this tutorial yourself, open `notebooks/{notebook.name}` in a clone.")
    return {f"{notebook.stem}.md": "\n\n".join(blocks), **images}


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
