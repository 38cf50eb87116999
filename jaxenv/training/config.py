"""The settings of a training run. Each class is one table of a config file."""

from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from jaxenv.core.registry import registered


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _folded(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _as_registered(value: Any) -> Any:
    alike = [name for name in registered() if _folded(name) == _folded(value)]
    return alike[0] if len(alike) == 1 else value


def _as_tuple(value: Any) -> Any:
    return tuple(value) if isinstance(value, list | tuple) else (value,)


_Whole, _Folded, _Listed = BeforeValidator(_whole), BeforeValidator(_folded), BeforeValidator(_as_tuple)

Count: TypeAlias = Annotated[int, Field(ge=1, le=2**24), _Whole]
Size: TypeAlias = Annotated[int, Field(ge=1, le=2**14), _Whole]
Few: TypeAlias = Annotated[int, Field(ge=0, le=64), _Whole]
Share: TypeAlias = Annotated[float, Field(ge=0, le=1)]
Weight: TypeAlias = Annotated[float, Field(ge=0)]
Positive: TypeAlias = Annotated[float, Field(gt=0)]


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)


class GameConfig(Table):
    """A registered game's name. Every other key is one of its options."""

    model_config = ConfigDict(extra="allow")

    name: Annotated[str, BeforeValidator(_as_registered)]

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class SkipConfig(Table):
    """How many ticks one step plays: one, `max_ticks`, or up to that many until there is a choice."""

    mode: Annotated[Literal["off", "frames", "decision"], _Folded] = "off"
    max_ticks: Count = 8


class LeagueConfig(Table):
    """Who plays the other teams. With no opponents and no past, every player learns."""

    opponents: Annotated[tuple[str, ...], _Listed] = ()  # bots' names, or other runs' folders
    weights: Annotated[tuple[Weight, ...], _Listed] = ()  # one for each of them; by default 1
    self_play: Weight = 0.0  # the weight of games in which all teams learn
    past: Weight = 0.0  # the weight of all snapshots together
    snapshots: Annotated[Few, Field(ge=2)] = 3  # past policies kept
    snapshot_every: Count = 50  # updates
    even_matches: Share = 0.8  # 0 keeps the weights; 1 shuns whom the learner always or never beats
    recent_games: Count = 200  # about how many games a win rate remembers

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
    """Levels are drawn uniformly, or with `replay` by how much there is left to learn on them."""

    # The share of the game's data set that training leaves alone, and that evaluation plays.
    held_out: Annotated[float, Field(ge=0, lt=1)] = 0.0
    replay: bool = False
    temperature: Positive = 0.1
    staleness_weight: Share = 0.1
    refresh_every: Count = 8  # updates between changes of a pool that holds only a part of the data set


class NetworkConfig(Table):
    kind: Annotated[Literal["mlp", "cnn", "set", "grid"], _Folded] = "mlp"
    width: Size = 128  # of dense layers, and of the memory
    depth: Annotated[Few, Field(ge=1)] = 2  # dense layers before each output
    channels: Size = 32  # of the first layer on pixels, rows or cells
    blocks: Few = 0  # grid: residual convolutions over the whole board
    view_radius: Few = 2  # grid: how far round itself a unit sees in detail
    max_units: Size = 16  # grid: orders for each step; further units are left to a later step
    memory: Annotated[Literal["none", "gru", "lstm"], _Folded] = "none"
    central_critic: bool = False  # the critic also sees `global_observation`, as in MAPPO
    mirror: bool = False  # the second team plays through the game's `mirror`
    # Of the arithmetic; weights are float32. "auto" is float32 on a CPU and bfloat16 elsewhere.
    precision: Annotated[Literal["auto", "float32", "bfloat16"], _Folded] = "auto"


class PPOConfig(Table):
    total_steps: Annotated[int, Field(ge=1, le=2**62), _Whole] = 1_000_000  # summed over slots
    num_envs: Count = 64
    rollout_steps: Size = 64  # of each slot between updates
    epochs: Size = 2
    minibatches: Size = 4
    sequence_steps: Size = 16  # with a memory: how far gradients reach back
    learning_rate: Positive = 1e-3
    final_learning_rate: Weight = 0.0  # reached in a straight line at `total_steps`
    discount: Share = 0.99  # for each tick
    gae_lambda: Share = 0.95  # for each step
    clip: Positive = 0.2
    value_weight: Weight = 0.5
    entropy_weight: Weight = 0.01
    max_gradient_norm: Positive = 0.5
    reward_scale: Positive = 1.0  # choose it so that returns are of the order of 1
    team_return: bool = False  # a dead player's return runs on as its living teammates'
    chunk_steps: Count | None = None  # samples in one pass of the network; it changes speed and memory only


class RunConfig(Table):
    """What may change when a run is resumed."""

    max_minutes: Positive | None = None  # stop early, counting compilation and earlier sittings
    checkpoint_seconds: Weight = 60.0
    keep_checkpoints: Count = 3
    tensorboard: bool = False
    gif: bool = True
    repeatable: bool = True  # on a GPU, use only kernels that give the same bits each time


class Config(Table):
    seed: Annotated[int, Field(ge=0, lt=2**32), _Whole] = 0
    game: GameConfig
    skip: SkipConfig = SkipConfig()
    league: LeagueConfig = LeagueConfig()
    levels: LevelsConfig = LevelsConfig()
    network: NetworkConfig = NetworkConfig()
    ppo: PPOConfig = PPOConfig()
    run: RunConfig = RunConfig()
