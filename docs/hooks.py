"""Makes the README the site's first page."""

import re
from pathlib import Path

from mkdocs.structure.files import File


def on_files(files, config):
    readme = (Path(config.docs_dir).parent / "README.md").read_text("utf-8")
    files.append(File.generated(config, "index.md", content=re.sub(r'(?<=[("])docs/', "", readme)))
    return files
