"""The training loop, which every process runs. The leader's `Keeper` decides, and the others follow."""

import threading
from typing import NamedTuple

from frugan.engine import Engine
from frugan.errors import FruganError
from frugan.run.keeper import Keeper
from frugan.run.position import Checkpoint

ANCHOR_STEPS = 200
MOST_ROLLBACKS = 3


class _Turn(NamedTuple):
    progress: float = 0.0
    chores: bool = False
    over: bool = False
    stopped: bool = False


def run_steps(engine: Engine, checkpoint: Checkpoint, keeper: Keeper | None, stop: threading.Event) -> bool:
    """Train until the keeper says that it is over, and return True; or until ``stop`` is set, and return False."""
    position = checkpoint.position
    _take_care(engine, position.rollbacks)
    while True:
        turn = _Turn()
        if keeper is not None:
            over = keeper.is_over()
            turn = _Turn(keeper.budget.progress(engine.step), keeper.is_due(), over, stop.is_set())
        turn = engine.world.agree(turn)
        anchoring = engine.step % ANCHOR_STEPS == 0
        if (anchoring or turn.chores or turn.over or turn.stopped) and not engine.finite():
            _roll_back(engine, checkpoint, keeper)
            continue
        if anchoring:
            checkpoint.anchor = engine.state()
        if turn.over or turn.stopped:
            return turn.over
        if keeper is not None and turn.chores:
            keeper.tend()
        if not turn.chores:  # after chores, ask again: a score, or the time it took, may have ended the run
            engine.advance(turn.progress, 0.5**position.rollbacks)


def _roll_back(engine: Engine, checkpoint: Checkpoint, keeper: Keeper | None) -> None:
    """Go back to the anchor, and on with half the learning rates, in float32."""
    position = checkpoint.position
    engine.restore(checkpoint.anchor)
    position.rollbacks += 1
    _take_care(engine, position.rollbacks)
    if position.rollbacks > MOST_ROLLBACKS:
        if keeper is not None:
            keeper.save()
        raise FruganError(
            f"the loss was still not finite after {MOST_ROLLBACKS} retries with safer settings; the best model so far "
            "is intact. Train again with a lower --optim.generator-rate and --optim.critic-rate"
        )
    if keeper is not None:
        keeper.log.write("rollback", engine.step, number=position.rollbacks)
        keeper.display.note(f"The loss is not finite: back to step {engine.step}, at half the learning rates.")


def _take_care(engine: Engine, rollbacks: int) -> None:
    if rollbacks:
        engine.use_float32()
