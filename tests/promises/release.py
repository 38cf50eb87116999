"""The files of a release. The release wrote them, or had them in its docs, so never rewrite them."""

from pathlib import Path

RELEASE = Path(__file__).with_name("release_9c4e9d6")
DRIVE_RUN = RELEASE / "drive_run"
MICRORTS_RUN = Path(__file__).parents[1] / "training" / "runs" / "format_1"
