"""The settings of a training run. Each class is one table of a config file."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, JsonValue, model_validator

from jaxenv.core.registry import registered
from jaxenv.training.schedules import values_of
from jaxenv.training.setting_types import (
    FOLDED,
    LISTED,
    WHOLE,
    Count,
    Few,
    Name,
    Positive,
    ScheduledParam,
    ScheduledRate,
    ScheduledShare,
    ScheduledWeight,
    Share,
    Size,
    Steps,
    Table,
    Weight,
    folded,
)


def _as_registered(value: Any) -> Any:
    alike = [name for name in registered() if folded(name) == folded(value)]
    return alike[0] if len(alike) == 1 else value


def _as_tables(wrappers: Any) -> Any:
    """A wrapper without options may be given by its name alone."""
    listed = wrappers if isinstance(wrappers, list | tuple) else [wrappers]
    return tuple({"name": each} if isinstance(each, str) else each for each in listed)


def _with_dotted_names(table: Any) -> Any:
    """TOML reads `opponents.weights = ...` as a table within a table."""
    if not isinstance(table, dict):
        return table
    flat: dict[str, Any] = {}
    for name, value in table.items():
        inner = _with_dotted_names(value) if isinstance(value, dict) else None
        flat |= {name: value} if inner is None else {f"{name}.{key}": each for key, each in inner.items()}
    return flat


class _WithOptions(Table):
    model_config = ConfigDict(extra="allow")

    @property
    def options(self) -> dict[str, Any]:
        """Every key but the name."""
        return dict(self.model_extra or {})


class GameConfig(_WithOptions):
    """`[game]`: a registered game's name. Every other key is one of its options."""

    name: Annotated[str, BeforeValidator(_as_registered)]


class WrapperConfig(_WithOptions):
    """`[[wrappers]]`: a registered wrapper's name. Every other key is one of its options."""

    name: Name


class SkipConfig(Table):
    """`[skip]`: how many ticks one step plays."""

    mode: Annotated[Literal["off", "frames", "decision"], FOLDED] = "off"
    """One tick; `max_ticks`; or up to that many, until there is a choice."""

    max_ticks: Count = 8
    """The most ticks of a step."""


class LeagueConfig(Table):
    """`[league]`: who plays the other teams. With no opponents and no past, every player learns."""

    opponents: Annotated[tuple[str, ...], LISTED] = ()
    """Bots' names, or other runs' folders."""

    weights: Annotated[tuple[Weight, ...], LISTED] = ()
    """One for each of them. By default each is 1."""

    self_play: Weight = 0.0
    """The weight of games in which all teams learn."""

    past: Weight = 0.0
    """The weight of all snapshots together."""

    snapshots: Annotated[Few, Field(ge=2)] = 3
    """How many past policies are kept."""

    snapshot_every: Count = 50
    """The updates between two snapshots."""

    even_matches: Share = 0.8
    """0 keeps the weights, and 1 shuns whom the learner always or never beats."""

    recent_games: Count = 200
    """About how many games a win rate remembers."""

    @model_validator(mode="after")
    def _weights_fit(self) -> Self:
        if self.weights and len(self.weights) != len(self.opponents):
            raise ValueError(f"weights needs one entry for each of {len(self.opponents)} opponents")
        if self.weights and not (any(self.weights) or self.self_play or self.past):
            raise ValueError("all weights are zero")
        if len(set(self.opponents)) != len(self.opponents):
            raise ValueError("opponents has a name twice; give it a larger entry in weights instead")
        return self


class LevelsConfig(Table):
    """`[levels]`: which levels are played."""

    held_out: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The share of the game's data set that training leaves alone, and that evaluation plays."""

    replay: bool = False
    """Whether levels are drawn by how much there is left to learn on them, and not uniformly."""

    temperature: Positive = 0.1
    """As in `samplers.Prioritized`."""

    staleness_weight: Share = 0.1
    """Likewise."""

    refresh_every: Count = 8
    """The updates between changes of a pool that holds only a part of the data set."""


class NetworkConfig(Table):
    """`[network]`: the actor and the critic."""

    kind: Name = "mlp"
    """It is "mlp", "cnn", "set", "grid", or a name from `register_network`."""

    width: Size = 128
    """Of dense layers, and of the memory."""

    depth: Annotated[Few, Field(ge=1)] = 2
    """The dense layers before each output."""

    channels: Size = 32
    """Of the first layer on pixels, rows or cells."""

    blocks: Few = 0
    """For "grid": residual convolutions over the whole board."""

    view_radius: Few = 2
    """For "grid": how far round itself a unit sees in detail, in cells."""

    max_units: Size = 16
    """The most units that get an order on a step of training. Your own kind has no limit by default."""

    memory: Annotated[Literal["none", "gru", "lstm"], FOLDED] = "none"
    """The recurrent cell."""

    central_critic: bool = False
    """Whether the critic also sees `global_observation`, as in MAPPO."""

    mirror: bool = False
    """Whether the second team plays through the game's `mirror`."""

    precision: Annotated[Literal["auto", "float32", "bfloat16"], FOLDED] = "auto"
    """Of the arithmetic; weights are float32. "auto" is float32 on a CPU and bfloat16 elsewhere."""

    options: dict[str, JsonValue] = Field(default_factory=dict)
    """The other arguments of a kind of your own."""


class ValueHeadConfig(Table):
    """`[[ppo.value_heads]]`: one return that the critic predicts, and its part in the advantage."""

    reward: str = "reward"
    """It is "reward" for the game's own, or an entry of `info`, such as "outcome"."""

    mix: Annotated[tuple[float, ...], LISTED] = ()
    """For an entry with several numbers for each player, such as "raw_rewards": the weight of each."""

    reward_scale: Positive | None = None
    """By default `ppo.reward_scale` for the game's own reward, and otherwise 1."""

    discount: Share | None = None
    """By default `ppo.discount`."""

    gae_lambda: Share | None = None
    """By default `ppo.gae_lambda`."""

    weight: ScheduledWeight = 1.0
    """Of its advantage, in the sum over the heads. It may be a schedule."""


class PPOConfig(Table):
    """`[ppo]`: the batch, the optimiser and the loss. Other algorithms read what applies to them."""

    total_steps: Steps = 1_000_000
    """Summed over slots."""

    num_envs: Count = 64
    """The slots of the batch, on all devices together."""

    rollout_steps: Size = 64
    """Of each slot, between updates."""

    epochs: Size = 2
    """Passes over each rollout."""

    minibatches: Size = 4
    """Gradient steps in each pass."""

    sequence_steps: Size = 16
    """With a memory: how far gradients reach back."""

    learning_rate: ScheduledRate = 1e-3
    """A number, which falls to `final_learning_rate`, or a schedule."""

    final_learning_rate: Weight = 0.0
    """It is reached in a straight line at `total_steps`."""

    discount: Share = 0.99
    """For each tick."""

    gae_lambda: Share = 0.95
    """For each step."""

    clip: Positive = 0.2
    """How far an action's probability ratio may move from 1."""

    value_weight: Weight = 0.5
    """Of the critic's loss."""

    entropy_weight: ScheduledWeight = 0.01
    """Of the bonus for exploring. It may be a schedule."""

    max_gradient_norm: Positive = 0.5
    """A longer gradient is shortened to this."""

    reward_scale: Positive = 1.0
    """Choose it so that returns are of the order of 1."""

    team_return: bool = False
    """Whether a dead player's return runs on as its living teammates'."""

    chunk_steps: Count | None = None
    """The samples in one pass of the network. It changes only speed and memory."""

    value_heads: Annotated[tuple[ValueHeadConfig, ...], LISTED, Field(max_length=16)] = ()
    """By default there is one, for the game's reward."""

    @property
    def num_values(self) -> int:
        """How many values the critic gives."""
        return max(len(self.value_heads), 1)

    @model_validator(mode="after")
    def _schedules_fit(self) -> Self:
        if isinstance(self.learning_rate, tuple) and self.final_learning_rate:
            raise ValueError(
                "learning_rate is a schedule, so its last point takes final_learning_rate's place"
            )
        if self.value_heads and not any(any(values_of(head.weight)) for head in self.value_heads):
            raise ValueError("the weight of every value head is zero")
        return self


class TeacherConfig(Table):
    """`[teacher]`: whose actions cloning learns, and PPO is pulled towards."""

    policy: str | None = None
    """A bot's name, or a run's folder."""

    weight: ScheduledWeight = 1.0
    """Of the cross-entropy with its actions, in the loss. It may be a schedule."""

    share: ScheduledShare = 0.0
    """For cloning: the chance that its action is played in place of the learner's. It may be a schedule."""


class EvaluationConfig(Table):
    """`[evaluation]`: judging the policy while it trains."""

    every_steps: Steps | None = None
    """With it, the policy is also judged at the end, and the best checkpoint is kept."""

    opponents: Annotated[tuple[str, ...], LISTED] = ()
    """Bots' names, or other runs' folders. By default the league's."""

    games: Count | None = None
    """Against each. By default as in `jaxenv eval`."""


class RunConfig(Table):
    """`[run]`: what may change when a run is resumed."""

    max_minutes: Positive | None = None
    """Stop early, counting compilation and earlier sittings."""

    checkpoint_seconds: Weight = 60.0
    """The time between checkpoints."""

    keep_checkpoints: Count = 3
    """How many of the latest are kept."""

    checkpoint_steps: Steps | None = None
    """Also write one at each multiple of this, and keep it for good."""

    tensorboard: bool = False
    """Whether to log to TensorBoard."""

    wandb: Annotated[str, Field(min_length=1)] | None = None
    """The project of Weights & Biases to log to."""

    gif: bool = True
    """Whether to save a game of the final policy."""

    repeatable: bool = True
    """On a GPU, whether to use only kernels that give the same bits each time."""


class Config(Table):
    """A whole config file. Its first three keys stand above the tables."""

    seed: Annotated[int, Field(ge=0, lt=2**32), WHOLE] = 0
    """It decides every random draw."""

    algorithm: Name = "ppo"
    """It is "ppo", "clone", or a name from `register_algorithm`."""

    init: Annotated[str, Field(min_length=1)] | None = None
    """The folder of a run or a checkpoint, whose weights this run starts from."""

    game: GameConfig
    skip: SkipConfig = SkipConfig()

    wrappers: Annotated[tuple[WrapperConfig, ...], BeforeValidator(_as_tables), Field(max_length=64)] = ()
    """From the innermost to the outermost."""

    params: Annotated[dict[str, ScheduledParam], BeforeValidator(_with_dotted_names)] = Field(
        default_factory=dict
    )
    """Schedules for numbers in the game's `params`, by name."""

    league: LeagueConfig = LeagueConfig()
    teacher: TeacherConfig = TeacherConfig()
    levels: LevelsConfig = LevelsConfig()
    network: NetworkConfig = NetworkConfig()
    ppo: PPOConfig = PPOConfig()

    algorithm_options: dict[str, JsonValue] = Field(default_factory=dict)
    """The arguments of an algorithm of your own."""

    evaluation: EvaluationConfig = EvaluationConfig()
    run: RunConfig = RunConfig()
