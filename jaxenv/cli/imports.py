"""`--import`: running a user's file or module, so that it can register what it defines."""

import hashlib
import importlib
import importlib.util
import sys
import traceback
from pathlib import Path

from jaxenv.kit import user_path


def import_user_code(target: str) -> None:
    """Import a `.py` file or a module, unless that has been done. Any failure is a ValueError of one line."""
    is_dotted_name = all(part.isidentifier() for part in target.split("."))
    is_file = target.endswith(".py") or not is_dotted_name
    file = user_path(target).resolve() if is_file else None
    if file is not None and not (file.is_file() and file.suffix == ".py"):
        raise ValueError(f"--import {target}: there is no such .py file")
    try:
        if file is None:
            _import_module(target)
        else:
            _import_file(file)
    except (Exception, SystemExit) as error:
        raise ValueError(f"--import {target}: {_one_line(error, file)}") from error


def _import_module(name: str) -> None:
    if importlib.util.find_spec(name.partition(".")[0]) is None:
        _search_last(Path.cwd())
    file = _file_of(name)
    if file is None or not _is_imported(file):
        importlib.import_module(name)


def _import_file(file: Path) -> None:
    if _is_imported(file):
        return
    _search_last(file.parent)  # so that it finds its neighbours, and a worker process finds its classes
    if file.stem.isidentifier() and _file_of(file.stem) == file:
        importlib.import_module(file.stem)
        return
    # Another module has that name. Pickle needs one under which it finds this module in `sys.modules`.
    name = f"_jaxenv_import_{hashlib.sha256(bytes(file)).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec is not None
    assert spec.loader is not None
    sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(sys.modules[name])
    except BaseException:
        del sys.modules[name]
        raise


def _search_last(folder: Path) -> None:
    """Let imports look in `folder`, after everywhere else, so that its files hide no installed module."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    importlib.invalidate_caches()


def _file_of(name: str) -> Path | None:
    """The file that `import name` would give, if any."""
    if name in sys.modules:
        file = getattr(sys.modules[name], "__file__", None)
    else:
        file = getattr(importlib.util.find_spec(name), "origin", None)
    return Path(file).resolve() if file else None


def _is_imported(file: Path) -> bool:
    """Whether it has been imported under any name."""
    # `vars`, because asking a lazy module for an attribute would load it.
    modules = [module for module in list(sys.modules.values()) if hasattr(module, "__dict__")]
    paths = [vars(module).get("__file__") for module in modules]
    namesakes = [path for path in paths if isinstance(path, str) and path.endswith(file.name)]
    return any(Path(path).resolve() == file for path in namesakes)


def _one_line(error: BaseException, file: Path | None) -> str:
    """The error, with the last line of the user's file that led to it."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if Path(frame.filename).resolve() == file]
    place = f"line {lines[-1]}: " if lines else ""
    return f"{place}{type(error).__name__}: {' '.join(str(error).split())}"
