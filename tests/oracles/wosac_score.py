"""Validates and scores a Sim Agents submission with Waymo's own package. A scene takes minutes on a CPU.

tests/oracles/install_waymo.sh
.venv-waymo/bin/python tests/oracles/wosac_score.py SUBMISSION TFRECORD ...
"""

import argparse
import os
from pathlib import Path
from statistics import mean

import tensorflow as tf
from waymo_open_dataset.protos import scenario_pb2, sim_agents_submission_pb2
from waymo_open_dataset.utils.sim_agents import submission_specs
from waymo_open_dataset.wdl_limited.sim_agents_metrics import metrics


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("submission", type=Path)
    parser.add_argument("records", nargs="+", type=os.path.abspath, help="the files that hold its scenarios")
    args = parser.parse_args()
    submission = sim_agents_submission_pb2.SimAgentsChallengeSubmission.FromString(
        args.submission.read_bytes()
    )
    unscored = {each.scenario_id: each for each in submission.scenario_rollouts}

    os.chdir(Path(metrics.__file__).parents[3])  # the package reads its config by a relative path
    config = metrics.load_metrics_config(submission_specs.ChallengeType.SIM_AGENTS)
    scores = []
    for record in tf.data.TFRecordDataset(args.records).as_numpy_iterator():
        scenario = scenario_pb2.Scenario.FromString(record)
        if rollouts := unscored.pop(scenario.scenario_id, None):
            submission_specs.validate_scenario_rollouts(rollouts, scenario)
            result = metrics.compute_scenario_metrics_for_bundle(config, scenario, rollouts)
            scores.append(result.metametric)
            min_ade = result.min_average_displacement_error
            print(
                f"{scenario.scenario_id}: metametric {result.metametric:.4f}, minADE {min_ade:.3f}",
                flush=True,
            )
    if unscored or not scores:
        parser.error(f"these files lack {len(unscored)} of the submission's scenarios")
    print(f"Mean metametric of {len(scores)} scenes: {mean(scores):.4f}")


if __name__ == "__main__":
    main()
