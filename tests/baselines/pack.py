"""Makes a finished run the package's baseline for its recipe.

jaxenv train RECIPE --out runs/RECIPE
python -m tests.baselines.pack RECIPE runs/RECIPE
"""

import argparse
import shutil

from jaxenv.training import load_config, load_policy
from jaxenv.training.runs import baselines
from jaxenv.training.runs.checkpoints import Checkpoint, write_checkpoint
from jaxenv.training.runs.config_file import flat_settings
from jaxenv.training.runs.config_paths import paths_in
from jaxenv.training.runs.lineage import stages_of

# A run fills these in for itself, or they change nothing that it learns.
FREE_SETTINGS = ("run.", "init", "network.precision", "network.max_units", "ppo.chunk_steps")


def changed_settings(recipe, config):
    wanted, found = flat_settings(load_config(recipe)), flat_settings(config)
    changed = (name for name in wanted | found if wanted.get(name) != found.get(name))
    return [name for name in changed if not name.startswith(FREE_SETTINGS)]


def pack(recipe, run):
    checkpoint = Checkpoint.open(run)
    config, notes = checkpoint.config, checkpoint.notes
    if changed := changed_settings(recipe, config):
        raise SystemExit(f"{run} differs from the recipe in {', '.join(changed)}")
    if notes["totals"]["steps"] < config.ppo.total_steps:
        raise SystemExit(f"{run} has not finished")
    if paths := list(paths_in([config.model_dump(mode="json"), notes])):
        raise SystemExit(f"A baseline must not depend on files, such as {paths[0]}")
    # Without the trainer's state, evaluation needs these to tell which levels the run has seen.
    slot_keys = stages_of(checkpoint)[0].as_notes(checkpoint.path)["slot_keys"]
    weights = load_policy(run).weights
    shutil.rmtree(baselines.FOLDER / recipe, ignore_errors=True)
    write_checkpoint(baselines.FOLDER / recipe, config, notes | {"slot_keys": slot_keys}, {"policy": weights})
    totals = notes["totals"]
    print(f"baseline:{recipe}: {totals['steps']:,} steps in {totals['seconds'] / 60:.1f} minutes")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recipe")
    parser.add_argument("run")
    pack(**vars(parser.parse_args()))
